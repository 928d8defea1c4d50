package gormfill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
)

const maxUnreadable = 100

// survey is what the records hold of one sequence.
type survey struct {
	name    string
	holders []holder
	tallies map[string]*tally    // by row
	rows    map[string]store.Row // the sequence's rows, from before the records were read
	codes   []string             // that a string may print
}

// holder is a field in one table.
type holder struct {
	field  *field
	model  *model
	db     *gorm.DB // finds its records
	target target
}

// tally is what the records hold of one counter.
type tally struct {
	id             store.ID
	scopes         []string
	period         string
	field          *field // the first that it feeds
	count, highest int64
	limit          int64 // the tightest of the records with the highest number
	unreadable     []string
	noScope        error // why the first of those has no counter, if that is its fault

	// Only for an audit. With perDay, a later pass may print a number again on another day.
	numbers map[format.Day]*numberSet
	perDay  bool
}

// newSurveys returns a survey for each sequence that the models feed through
// any of dbs, in the order of their first use.
func (f *Filler) newSurveys(dbs []*gorm.DB, values []any) (surveys []*survey, err error) {
	for _, value := range values {
		for _, db := range dbs {
			m, err := f.parse(db, value)
			if err != nil {
				return nil, err
			}
			t, err := f.route(db.Session(&gorm.Session{}).Unscoped(), m)
			if err != nil {
				return nil, err
			}
			fields, err := t.fields(m)
			if err != nil {
				return nil, err
			}
			for _, field := range fields {
				i := slices.IndexFunc(surveys, func(s *survey) bool { return s.name == field.sequence })
				if i < 0 {
					i, surveys = len(surveys), append(surveys, newSurvey(field.sequence))
				}
				surveys[i].add(holder{field, m, db, t})
			}
		}
	}
	return surveys, nil
}

func newSurvey(name string) *survey { return &survey{name: name, tallies: map[string]*tally{}} }

// add leaves out a second model of the same column, whose numbers would seem repeated.
func (s *survey) add(h holder) {
	if !slices.ContainsFunc(s.holders, func(other holder) bool {
		return other.field.column.DBName == h.field.column.DBName && other.target.key() == h.target.key()
	}) {
		s.holders = append(s.holders, h)
	}
}

// readRows notes the sequence's rows. A missing table has none.
func (s *survey) readRows(ctx context.Context, table *store.Table) (err error) {
	if s.rows, err = familyOrNone(ctx, table, s.name); err != nil {
		return err
	}
	s.codes = []string{table.DefaultCode()}
	if row, ok := s.rows[s.name]; ok {
		s.codes[0] = row.Code
	}
	for _, name := range slices.Sorted(maps.Keys(s.rows)) {
		if code := s.rows[name].Code; !slices.Contains(s.codes, code) {
			s.codes = append(s.codes, code)
		}
	}
	return nil
}

func familyOrNone(ctx context.Context, table *store.Table, sequence string) (map[string]store.Row, error) {
	rows, err := table.Family(ctx, sequence)
	if table.IsMissing(err) {
		return nil, nil
	}
	return rows, err
}

// readRecords reads each table once, and tallies the numbers of the holders that
// are wanted. noted, if set, sees each number.
func readRecords(surveys []*survey, wanted func(holder) bool, noted func(*survey, *tally, reading)) error {
	type column struct {
		survey *survey
		holder
	}
	var tables [][]column
	for _, s := range surveys {
		for _, h := range s.holders {
			if !wanted(h) {
				continue
			}
			i := slices.IndexFunc(tables, func(t []column) bool { return t[0].model == h.model && t[0].db == h.db })
			if i < 0 {
				i, tables = len(tables), append(tables, nil)
			}
			tables[i] = append(tables[i], column{s, h})
		}
	}
	for _, columns := range tables {
		first := columns[0]
		dates := first.target.dating()
		if slices.ContainsFunc(columns, func(c column) bool { return c.field.inputs.date != nil }) {
			if _, err := dates.table(); err != nil { // now, while the connection is free
				return err
			}
		}
		err := eachRecord(first.db, first.target.sequences.Dialect(), first.model, func(r record) error {
			for _, c := range columns {
				if err := c.survey.note(c.field, r, &dates, noted); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, fault.ErrInvalidTag) {
			return fmt.Errorf("seqplugin: %s: reading the stored numbers: %w; check the model and the database, and try again", first.field.label, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) note(f *field, r record, dates *dating, noted func(*survey, *tally, reading)) error {
	if !f.column.Readable { // it would seem blank
		return fault.Tag(f.label, errors.New("GORM does not read its column; pass a model without ->:false"))
	}
	held := valueOf(r.get(f.column))
	if held.text == "" && held.number <= 0 {
		return nil
	}
	read, err := f.reread(r, held, dates, s.codes)
	if err != nil {
		return err
	}
	t := s.tallyOf(f, &read.place)
	if read.number == 0 {
		if t.unreadable == nil {
			t.noScope = read.noScope
		}
		if len(t.unreadable) < maxUnreadable {
			t.unreadable = append(t.unreadable, cmp.Or(held.text, fmt.Sprint(held.number)))
		}
		return nil
	}
	if t.count++; read.number > t.highest {
		t.highest = read.number
		if f.tag.FormatFrom != "" || t.count == 1 {
			t.limit = f.limitAt(&read.place, read.values.Code)
		}
	}
	if noted != nil {
		noted(s, t, read)
	}
	return nil
}

func (s *survey) tallyOf(f *field, p *place) *tally {
	t := s.tallies[p.id.Name]
	if t == nil {
		t = &tally{id: p.id, scopes: p.scopes, period: p.period, field: f, limit: math.MaxInt64}
		s.tallies[p.id.Name] = t
	}
	return t
}

// sorted returns the tallies in the order of their rows' names.
func (s *survey) sorted() []*tally {
	return slices.SortedFunc(maps.Values(s.tallies), func(a, b *tally) int { return cmp.Compare(a.id.Name, b.id.Name) })
}

// refuseUnreadable fails on a value that a new number might collide with.
func (s *survey) refuseUnreadable() error {
	for _, t := range s.sorted() {
		if t.noScope != nil {
			return fmt.Errorf("%w, in the record that holds %.300q; or load it with db.Preload, or leave that record out of Sync with db.Where", t.noScope, t.unreadable[0])
		}
		if len(t.unreadable) > 0 {
			return fault.Tag(t.field.label, fmt.Errorf("it holds %.300q, which its tag would not give that record; correct the record, or leave it out of Sync with db.Where", t.unreadable[0]))
		}
	}
	return nil
}

// limit returns the largest number that every field of a row can hold.
func (s *survey) limit(id store.ID, code string) int64 {
	limit := int64(math.MaxInt64)
	for _, h := range s.holders {
		if id.Base == "" && h.field.usesOwnRow() || id.Base != "" && h.field.tag.Derived() {
			limit = min(limit, h.field.limitWith(code))
		}
	}
	return limit
}

// seemsWrapped reports whether a row may stand below its highest number because
// it has started again.
func (f *Filler) seemsWrapped(t *tally, row store.Row) bool {
	return t.highest > row.Value && f.numbers.MayWrap(t.id) && t.highest <= row.Max && t.highest-row.Floor() > row.Span()/2
}
