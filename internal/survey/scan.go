package survey

import (
	"errors"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

// maxUnreadable is how many unreadable values a finding keeps.
const maxUnreadable = 100

// scan reads columns record by record, and each table only once.
type scan struct {
	tables [][]surveyedColumn
	// onNumber, if set, sees each number that was read.
	onNumber func(*survey, *finding, model.Reading)
}

type surveyedColumn struct {
	*column
	survey *survey
}

func (sc *scan) add(s *survey, c *column) {
	for i, table := range sc.tables {
		if table[0].model == c.model && table[0].db == c.db {
			sc.tables[i] = append(table, surveyedColumn{c, s})
			return
		}
	}
	sc.tables = append(sc.tables, []surveyedColumn{{c, s}})
}

// run adds the numbers to the findings of their surveys.
func (sc *scan) run() error {
	for _, columns := range sc.tables {
		if err := sc.readTable(columns); err != nil {
			return err
		}
		for _, c := range columns {
			c.scanned = true
		}
	}
	return nil
}

func (sc *scan) readTable(columns []surveyedColumn) error {
	first := columns[0]
	locator := first.target.Locator()
	if slices.ContainsFunc(columns, func(c surveyedColumn) bool { return c.field.DependsOnColumns() }) {
		// The locator may ask for this, and then the connection is busy.
		table, err := locator.Describe()
		if err != nil {
			return err
		}
		locator.Describe = func() (*dialect.Table, error) { return table, nil }
	}
	err := appdb.EachRecord(first.db, first.target.Dialect(), first.model, func(r record.Record) error {
		for _, c := range columns {
			if err := sc.readNumber(c, r, &locator); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil || errors.Is(err, fault.ErrInvalidTag) {
		return err
	}
	advice := first.target.AdviceOn(err, "check the model and the database, and try again")
	return fmt.Errorf("seqplugin: %s: reading the stored numbers: %w; %s", first.field.Label, err, advice)
}

func (sc *scan) readNumber(c surveyedColumn, r record.Record, locator *model.Locator) error {
	f := c.field
	if !f.Column.Readable { // it would seem blank
		return fault.Tag(f.Label, errors.New("GORM does not read its column; pass a model without ->:false"))
	}
	held := r.Value(f.Column)
	if held.Text == "" && held.Number <= 0 {
		return nil
	}
	if c.survey.search != nil && f.Tag.Coding.Scramble {
		c.survey.search.Consider(f, held.Text)
		return nil
	}
	read, err := locator.Read(f, r, c.survey.codes)
	if err != nil {
		return err
	}
	found := c.survey.findingAt(f, &read.Place)
	if read.Number == 0 {
		found.addUnreadable(held, read.NoScope)
		return nil
	}
	found.addNumber(f, &read)
	if sc.onNumber != nil {
		sc.onNumber(c.survey, found, read)
	}
	return nil
}

func (found *finding) addUnreadable(held record.Value, noScope error) {
	if found.unreadable == nil {
		found.noScope = noScope
	}
	if len(found.unreadable) < maxUnreadable {
		found.unreadable = append(found.unreadable, held.String())
	}
}

func (found *finding) addNumber(f *model.Field, read *model.Reading) {
	found.count++
	if read.Number <= found.highest {
		return
	}
	found.highest = read.Number
	if f.Tag.FormatFrom != "" || found.count == 1 {
		found.limit = f.LimitAt(&read.Place, read.Code)
	}
}

// refuseUnreadable fails on a value that a new number might collide with.
func (s *survey) refuseUnreadable() error {
	for _, found := range s.sortedFindings() {
		var noScope *fault.TagError
		switch {
		case errors.As(found.noScope, &noScope):
			return fault.Tag(noScope.Label, fmt.Errorf("%w, in the record that holds %.300q; "+
				"or load it with db.Preload, or leave that record out of Sync with db.Where", noScope.Cause, found.unreadable[0]))
		case len(found.unreadable) > 0:
			return fault.Tag(found.field.Label, fmt.Errorf("it holds %.300q, which its tag would not give that record; "+
				"correct the record, or leave it out of Sync with db.Where", found.unreadable[0]))
		}
	}
	return nil
}
