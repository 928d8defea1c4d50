// Package reconcile reads the numbers that the app's records hold, and starts, moves
// or checks the counters by them.
//
// A sequence's columns are the tagged fields that it feeds, each in one table of one
// database. Reading them gives a finding for each counter: how many records it has numbered,
// and the highest number. A plain integer is read with one MAX. Any other column is scanned
// record by record, through GORM, since only the model can tell a record's counter.
//
// The calls differ in what they do with the findings:
//
//   - [Setup] creates the rows that are missing, and checks those that exist.
//   - [Sync] also moves each counter up to its highest stored number.
//   - [Audit] changes nothing, and reports gaps and repeats.
//   - [Rewind] lowers one gapless counter to its highest stored number.
//   - [EnsureRow] creates the row of a pertable field at its first use.
//
// A new sequence starts only from a read that is known to be whole, and every refusal
// comes before the first write. Only the caller of Sync or Audit may choose a part of
// the records, with a condition or a tenant's transaction. Such a read is partial:
// it says nothing about the counters that it does not meet, and does not read their rows.
package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// sequence is one sequence for the length of a call: its columns, its rows, and what its records hold.
type sequence struct {
	app      *appdb.App
	name     string
	table    *store.Table // the sequence table, as this call must see it
	columns  []*column
	findings map[string]*finding   // by the name of the counter's row
	rows     map[string]seqrow.Row // the sequence's rows, from before the records were read
	codes    []string              // the codes of those rows, which a string may print

	inSetup  bool // columns covers every shard, and their tables may not exist yet
	inAudit  bool // the call only reads
	keepsAll bool // every number is kept, to find gaps and repeats
	inAppTx  bool // the call runs in a transaction that the app began
	partial  bool // the caller's conditions or row-level security may leave out records
	unbound  bool // the sequence is scrambled, and its fingerprint has yet to be stored
}

// finding is what the records hold of one counter.
type finding struct {
	id             seqrow.ID
	scopes         []string
	period         string
	field          *model.Field // the first field that the counter feeds
	count, highest int64
	highestText    string // the string that holds highest
	limit          int64  // the largest number that the record with the highest one could hold
	unreadable     []string
	refusal        error // says why the first of those values cannot be read

	// An audit keeps the numbers under day 0. If a counter wraps and prints its whole date,
	// a number may come again on another day, so perDay is set and each day has its own set.
	numbers map[format.Day]*numberSet
	perDay  bool
}

func newSequence(t appdb.Target, name string) *sequence {
	return &sequence{app: t.App, name: name, table: t.OnClaimPool(), findings: map[string]*finding{}}
}

// newSequences returns each sequence that the models feed through
// any of dbs, in the order of their first use.
func newSequences(app *appdb.App, dbs []*gorm.DB, models []any) ([]*sequence, error) {
	var sequences []*sequence
	byName := map[string]*sequence{}
	for _, value := range models {
		for _, db := range dbs {
			m, err := app.Models.Parse(db, value)
			if err != nil {
				return nil, err
			}
			table, err := tableThrough(app, db, m)
			if err != nil {
				return nil, err
			}
			fields, err := table.target.Fields(m)
			if err != nil {
				return nil, err
			}
			for _, f := range fields {
				if f.Source != nil { // Only its source is counted.
					continue
				}
				if byName[f.Sequence] == nil {
					byName[f.Sequence] = newSequence(table.target, f.Sequence)
					sequences = append(sequences, byName[f.Sequence])
				}
				byName[f.Sequence].add(table, f)
			}
		}
	}
	return sequences, nil
}

// sequencesThrough is newSequences for a call that the app makes with its own db.
func sequencesThrough(app *appdb.App, db *gorm.DB, call string, models []any) ([]*sequence, error) {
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
	return newSequences(app, []*gorm.DB{db}, models)
}

// add adds a column, unless another model has added it already. Reading it twice would make its numbers seem repeated.
func (s *sequence) add(table *appTable, f *model.Field) {
	isSame := func(c *column) bool {
		return c.field.Column.DBName == f.Column.DBName && c.target.SameTable(table.target)
	}
	if !slices.ContainsFunc(s.columns, isSame) {
		s.columns = append(s.columns, &column{appTable: table, sequence: s, field: f})
	}
}

func (s *sequence) eachColumn(check func(*column) error) error {
	for _, c := range s.columns {
		if err := check(c); err != nil {
			return err
		}
	}
	return nil
}

// firstField returns the first of the sequence's fields that matches, or nil.
func (s *sequence) firstField(matches func(*model.Field) bool) *model.Field {
	for _, c := range s.columns {
		if matches(c.field) {
			return c.field
		}
	}
	return nil
}

// target returns the app's connection, as the first column uses it.
func (s *sequence) target() appdb.Target { return s.columns[0].target }

func (s *sequence) context() context.Context { return s.target().Context() }

// ownRow returns the ID of the sequence's own row, as opposed to those of its scopes and periods.
func (s *sequence) ownRow() seqrow.ID { return seqrow.ID{Name: s.name} }

// warn writes a sentence about the sequence to GORM's log.
func (s *sequence) warn(format string, args ...any) {
	s.app.Shards()[0].Logger.Warn(s.context(), "seqplugin: sequence %q %s", s.name, fmt.Sprintf(format, args...))
}

// findingAt returns the finding of a place's counter, and adds it if it is new.
func (s *sequence) findingAt(f *model.Field, p *model.Place) *finding {
	found := s.findings[p.ID.Name]
	if found == nil {
		found = &finding{id: p.ID, scopes: p.Scopes, period: p.Period, field: f, limit: math.MaxInt64}
		s.findings[p.ID.Name] = found
	}
	return found
}

// noteUsed counts a number of the sequence's own row as used.
func (s *sequence) noteUsed(number int64) {
	found := s.findingAt(s.columns[0].field, &model.Place{ID: s.ownRow()})
	found.highest = max(found.highest, number)
}

// highestOwn returns the highest number that was found of the sequence's own row.
func (s *sequence) highestOwn() int64 { return cmp.Or(s.findings[s.name], &finding{}).highest }

func (s *sequence) sortedFindings() []*finding {
	return slices.SortedFunc(maps.Values(s.findings), func(a, b *finding) int { return cmp.Compare(a.id.Name, b.id.Name) })
}

// seemsWrapped reports whether a row may stand below its highest stored number because
// the row has started again.
func (s *sequence) seemsWrapped(found *finding, row seqrow.Row) bool {
	behind := row.Value < found.highest && found.highest <= row.Max
	inUpperHalf := found.highest-row.Floor() > row.Span()/2
	return behind && inUpperHalf && s.app.Allocator.MayWrap(found.id)
}
