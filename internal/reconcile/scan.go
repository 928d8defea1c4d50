package reconcile

import (
	"cmp"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// maxUnreadable is how many unreadable values a finding keeps.
const maxUnreadable = 100

// readStored fills the sequences from the records that the caller's db finds, and from their rows.
//
// The rows are read before the records. But in a partial read only the records tell which rows
// matter. If reading those rows afterwards shows a gap or an unknown code, the records are read again.
func readStored(sequences []*sequence) error {
	var all, again []*column
	for _, s := range sequences {
		if err := s.noteIfPartial(); err != nil {
			return err
		}
		if err := s.readRows(!s.partial); err != nil {
			return err
		}
		all = append(all, s.columns...)
	}
	if err := scan(all); err != nil {
		return err
	}
	for _, s := range sequences {
		if !s.partial {
			continue
		}
		lacksCode := s.mayLackACode()
		if err := s.readRows(lacksCode); err != nil {
			return err
		}
		if lacksCode || s.keepsAll && s.hasGaps() {
			clear(s.findings)
			again = append(again, s.columns...)
		}
	}
	return scan(again)
}

// noteIfPartial finds out whether the read may miss records. It refuses a pool from
// which row-level security hides all records, since no tenant can have been set on a pool.
func (s *sequence) noteIfPartial() error {
	for _, c := range s.columns {
		restricted, err := c.rowSecurityApplies()
		if err != nil {
			return err
		}
		s.partial = s.partial || restricted || c.isFiltered() || c.isInOtherTable()
		if _, pinned := c.target.Conn().(*sql.Conn); pinned || c.target.InTransaction() {
			continue
		}
		hidden, err := c.rowSecurityHidesAll()
		if err != nil {
			return err
		}
		if hidden {
			return fault.Sequence(fault.ErrNotFound, s.name, "cannot be compared with %s, since row-level security shows none of "+
				"its records; pass a transaction in which a tenant is set, or the db of a role that bypasses it", c.target.Table())
		}
	}
	return nil
}

// readRows stores what rowsIn returns in s.rows, and the distinct codes in s.codes. The own row's code comes first.
func (s *sequence) readRows(all bool) (err error) {
	s.rows, err = s.rowsIn(s.table, all)
	s.codes = []string{s.table.DefaultCode()}
	if own, ok := s.rows[s.name]; ok {
		s.codes[0] = own.Code
	}
	for _, name := range slices.Sorted(maps.Keys(s.rows)) {
		if code := s.rows[name].Code; !slices.Contains(s.codes, code) {
			s.codes = append(s.codes, code)
		}
	}
	return err
}

// rowsIn returns the sequence's rows. Unless all is set, it returns only the own row and those of
// the findings, so that one tenant does not pay for all the others.
func (s *sequence) rowsIn(table *store.Table, all bool) (map[string]seqrow.Row, error) {
	if all {
		return table.RowsOfSequence(s.context(), s.name)
	}
	rows, err := table.Rows(s.context(), append(slices.Sorted(maps.Keys(s.findings)), s.name))
	if table.IsMissing(err) {
		return nil, nil
	}
	return rows, err
}

// mayLackACode reports whether an unreadable value might print the code of a row that was not read.
func (s *sequence) mayLackACode() bool {
	return slices.ContainsFunc(s.sortedFindings(), func(found *finding) bool {
		t := found.field.Tag
		return len(found.unreadable) > 0 && t.Code == "" && (t.FormatFrom != "" || t.Series.ReadsCode())
	})
}

// scan adds the numbers in the columns to the findings of their sequences. It reads each table once.
func scan(columns []*column) error {
	unread := map[*appTable][]*column{}
	for _, c := range columns {
		unread[c.appTable] = append(unread[c.appTable], c)
	}
	for _, c := range columns {
		if inTable, ok := unread[c.appTable]; ok {
			delete(unread, c.appTable)
			if err := c.scanTable(inTable); err != nil {
				return err
			}
		}
		c.scanned = true
	}
	return nil
}

// scanTable reads some of the table's columns, record by record.
func (t *appTable) scanTable(columns []*column) error {
	locator := t.target.Locator()
	locator.Describe = t.describe
	if len(t.model.Schema.PrimaryFields) == 0 { // The scan is then one query, which keeps the connection busy.
		_, _ = t.describe() // The locator gets the same answer, or error, if it asks.
	}
	err := appdb.EachRecord(t.db, t.target.Dialect(), t.model, func(r record.Record) error {
		for _, c := range columns {
			if err := c.readNumber(r, &locator); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, fault.ErrInvalidTag) {
		return err
	}
	return t.explain(err)
}

// readNumber adds one record's number to the finding of its counter.
func (c *column) readNumber(r record.Record, locator *model.Locator) error {
	f, s := c.field, c.sequence
	if !f.Column.Readable { // Every record would seem blank.
		return fault.Tag(f.Label, errors.New("GORM does not read its column; pass a model without ->:false"))
	}
	held := r.Value(f.Column)
	if held.Text == "" && held.Number <= 0 {
		return nil
	}
	read, err := locator.Read(f, r, s.codes)
	switch {
	case err != nil && !errors.Is(err, fault.ErrInvalidTag):
		return err
	case err != nil && read.ID.Name == "": // There is no counter to report the value under.
		return c.errAboutRecord(r, err)
	}
	found := s.findingAt(f, &read.Place)
	if read.Number == 0 {
		if found.refusal == nil {
			found.refusal = c.errAboutRecord(r, cmp.Or(err, read.NoScope))
		}
		if len(found.unreadable) < maxUnreadable {
			found.unreadable = append(found.unreadable, held.String())
		}
		return nil
	}
	found.count++
	if read.Number > found.highest {
		found.highest, found.highestText = read.Number, held.Text
		if f.Tag.FormatFrom != "" || found.count == 1 {
			found.limit = f.LimitAt(&read.Place, read.Code)
		}
	}
	if s.keepsAll {
		s.keepNumber(found, &read)
	}
	return nil
}

// errAboutRecord returns the error for a record whose value cannot be read. cause is nil if its format did not print it.
func (c *column) errAboutRecord(r record.Record, cause error) error {
	why := errors.New("its tag would not give it that value; correct the record")
	var refusal *fault.TagError
	if errors.As(cause, &refusal) {
		why = fmt.Errorf("%w, or load what it lacks with db.Preload", refusal.Cause)
	}
	return fault.Tag(c.field.Label,
		fmt.Errorf("%s holds %.300q, but %w, or leave it out of Sync with db.Where", c.nameOf(r), r.Value(c.field.Column).String(), why))
}

// nameOf names a record by its primary key, for an error.
func (t *appTable) nameOf(r record.Record) string {
	name := "a record"
	for _, field := range t.model.Schema.PrimaryFields {
		value, _ := field.ValueOf(t.target.Context(), r.Struct())
		text, _ := record.SQLText(value)
		name += fmt.Sprintf(" with %s %.100q", field.Name, text)
	}
	return name
}

var errNeedsScan = errors.New("the column must be read through GORM")

// skim finds each counter's highest number for Setup, with one query of only the needed columns. A value
// that differs from an earlier one only in its digits is read without filling a struct.
// After an error the column must be scanned, which reads in pages and says what is wrong with a record.
func (c *column) skim() error {
	f, t, locator := c.field, c.target, c.target.Locator()
	if _, unstored := f.UnstoredInput(); unstored || f.CallsMethods() || !f.Column.Readable {
		return errNeedsScan
	}
	locator.Describe = c.describe
	columns := append([]*schema.Field{f.Column}, f.InputColumns()...)
	texts, dest := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		dest[i] = &texts[i]
		if column == f.DateColumn() && f.Tag.Text { // A string prints its period, so its date may differ.
			dest[i] = new(any)
		}
	}
	patterns := map[string]pattern{} // by the inputs of their records
	var inputs []byte
	query := t.Dialect().Select(dialect.Read{Selects: []string{c.selectNumbered(columns)}, Limit: math.MaxInt})
	return dialect.Each(t.Context(), t.Conn(), query, nil, func(rows *sql.Rows) error {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		inputs = inputs[:0]
		for _, text := range texts[1:] {
			inputs = append(binary.AppendUvarint(inputs, uint64(len(text.String))), text.String...)
		}
		held := texts[0].String
		p := patterns[string(inputs)]
		if n := p.numberIn(held); n > 0 {
			p.found.highest = max(p.found.highest, n)
			return nil
		}
		r, err := record.Scan(t.Context(), rows, c.model.Schema, columns)
		if err != nil || r.Value(f.Column) == (record.Value{}) {
			return err
		}
		read, err := locator.Read(f, r, c.sequence.codes)
		if err != nil || read.Number == 0 {
			return errNeedsScan
		}
		if len(patterns) == maxPatterns {
			clear(patterns)
		}
		found := c.sequence.findingAt(f, &read.Place)
		patterns[string(inputs)] = patternOf(f, &read, held, found)
		if read.Number > found.highest {
			found.highest, found.highestText = read.Number, held
		}
		return nil
	})
}

const maxPatterns = 100_000

// pattern is the values of one length that have the same text around a decimal number. The zero pattern fits no value.
type pattern struct {
	before, after string
	length        int
	found         *finding // of their counter
}

// patternOf returns the pattern of a value that was read, unless its number is a code, has a check, or has earlier formats.
func patternOf(f *model.Field, read *model.Reading, held string, found *finding) pattern {
	layout := read.Series.Layout
	before, after := layout.Around(f.Values(&read.Place, read.Number, &counter.Origin{Code: read.Code}))
	p := pattern{before, after, len(held), found}
	if !f.Tag.Coding.IsPlain() || !layout.Sorts() || len(read.Series.Layouts) > 1 || p.numberIn(held) != read.Number {
		return pattern{}
	}
	return p
}

// numberIn returns 0 if the value does not fit the pattern.
func (p pattern) numberIn(value string) int64 {
	digits, starts := strings.CutPrefix(value, p.before)
	digits, ends := strings.CutSuffix(digits, p.after)
	if len(value) != p.length || !starts || !ends {
		return 0
	}
	n, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return 0
	}
	return int64(n)
}
