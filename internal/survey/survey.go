package survey

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numberset"
	"github.com/seqplugin/seqplugin/internal/secret"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// survey is what the records hold of one sequence.
type survey struct {
	app      *appdb.App
	sequence string
	columns  []*column
	findings map[string]*finding   // by row
	rows     map[string]seqrow.Row // the sequence's rows, from before the records were read
	codes    []string              // that a string may print

	everyShard bool // each shard has its own entries in columns
	joined     bool // it runs in a transaction that the call did not begin

	partial      bool // the caller's chain or row-level security may leave out records
	needsAllRows bool // all rows are read, though it is partial

	// Only for a start.
	rivals   store.Rivals
	cautions []string

	search       *secret.LookAlikeSearch // set while Setup starts a scrambled sequence
	needsBinding bool                    // Sync has found it scrambled, with no fingerprint
}

// finding is what the records hold of one counter.
type finding struct {
	id             seqrow.ID
	scopes         []string
	period         string
	field          *model.Field // the first that it feeds
	count, highest int64
	limit          int64 // the tightest of the records with the highest number
	unreadable     []string
	noScope        error // why the first of those has no counter, if that is its fault

	// Only for an audit. With perDay, a later pass may print a number again on another day.
	numbers map[format.Day]*numberset.Set
	perDay  bool
}

func newSurvey(app *appdb.App, sequence string) *survey {
	return &survey{app: app, sequence: sequence, findings: map[string]*finding{}}
}

// newSurveys returns a survey for each sequence that the models feed through
// any of dbs, in the order of their first use.
func newSurveys(app *appdb.App, dbs []*gorm.DB, models []any) ([]*survey, error) {
	var surveys []*survey
	bySequence := map[string]*survey{}
	for _, value := range models {
		for _, db := range dbs {
			columns, err := columnsOf(app, db, value)
			if err != nil {
				return nil, err
			}
			for _, c := range columns {
				sequence := c.field.Sequence
				if bySequence[sequence] == nil {
					bySequence[sequence] = newSurvey(app, sequence)
					surveys = append(surveys, bySequence[sequence])
				}
				bySequence[sequence].add(c)
			}
		}
	}
	return surveys, nil
}

// surveysThrough is newSurveys for a call that the app makes with its own db.
func surveysThrough(app *appdb.App, db *gorm.DB, call string, models []any) ([]*survey, error) {
	if err := appdb.Usable(db, call); err != nil {
		return nil, err
	}
	if _, err := app.Allocator.Table(db.Statement.Context, ""); err != nil {
		return nil, err
	}
	if len(models) == 0 && db.Statement.Model != nil {
		models = []any{db.Statement.Model}
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("seqplugin: %s got no model: %w; pass each tagged model, such as &Invoice{}", call, gorm.ErrInvalidData)
	}
	return newSurveys(app, []*gorm.DB{db}, models)
}

// add leaves out a second model of the same column, whose numbers would seem repeated.
func (s *survey) add(c *column) {
	if !slices.ContainsFunc(s.columns, c.sameAs) {
		s.columns = append(s.columns, c)
	}
}

// target returns the connection through which the survey reaches the sequence table.
func (s *survey) target() appdb.Target { return s.columns[0].target }

// ownRow returns the ID of the sequence's own row.
func (s *survey) ownRow() seqrow.ID { return seqrow.ID{Name: s.sequence} }

// findingAt returns the finding of a place's counter, which it adds if need be.
func (s *survey) findingAt(f *model.Field, p *model.Place) *finding {
	found := s.findings[p.ID.Name]
	if found == nil {
		found = &finding{id: p.ID, scopes: p.Scopes, period: p.Period, field: f, limit: math.MaxInt64}
		s.findings[p.ID.Name] = found
	}
	return found
}

// noteUsed counts a plain integer as used.
func (s *survey) noteUsed(f *model.Field, number int64) {
	found := s.findingAt(f, &model.Place{ID: s.ownRow()})
	found.highest = max(found.highest, number)
}

// highestOwn returns the highest number that was found of the sequence's own row.
func (s *survey) highestOwn() int64 {
	if own := s.findings[s.sequence]; own != nil {
		return own.highest
	}
	return 0
}

// sortedFindings returns the findings in the order of their rows' names.
func (s *survey) sortedFindings() []*finding {
	return slices.SortedFunc(maps.Values(s.findings), func(a, b *finding) int { return cmp.Compare(a.id.Name, b.id.Name) })
}

// limit returns the largest number that every field of a row can hold.
func (s *survey) limit(id seqrow.ID, code string) int64 {
	limit := int64(math.MaxInt64)
	for _, c := range s.columns {
		countsThere := c.field.UsesOwnRow()
		if id.Base != "" {
			countsThere = c.field.Tag.Derived()
		}
		if countsThere {
			limit = min(limit, c.field.Limit(code))
		}
	}
	return limit
}

// seemsWrapped reports whether a row may stand below its highest number because
// it has started again.
func (s *survey) seemsWrapped(found *finding, row seqrow.Row) bool {
	behind := row.Value < found.highest && found.highest <= row.Max
	inUpperHalf := found.highest-row.Floor() > row.Span()/2
	return behind && inUpperHalf && s.app.Allocator.MayWrap(found.id)
}
