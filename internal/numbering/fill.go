package numbering

import (
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
)

// Unplaced is a blank field whose counter cannot be told from its record.
type Unplaced struct {
	Record int
	Field  *model.Field
	Why    error
}

// Fill numbers those of the fields that are blank: records in order, and each
// record's fields in order.
func (c *Call) Fill(fields []*model.Field) error {
	_, err := c.fill(fields, false)
	return err
}

// FillWherePossible is Fill for records that may be stored already, and then need
// no number. It passes over those that it cannot place, and returns them.
func (c *Call) FillWherePossible(fields []*model.Field) ([]Unplaced, error) {
	return c.fill(fields, true)
}

// TakeAhead takes the numbers of cached fields, and writes none. The next Fill
// uses them if it draws on the same rows, and drops any that it does not need.
func (c *Call) TakeAhead(fields []*model.Field) error {
	ahead := draws{}
	if _, _, err := c.drawFor(fields, ahead, false); err != nil {
		return err
	}
	c.ahead = ahead
	return nil
}

func (c *Call) fill(fields []*model.Field, mayPassOver bool) ([]Unplaced, error) {
	c.NotePresets(fields)
	blanks, unplaced, err := c.drawFor(fields, draws{}, mayPassOver)
	c.ahead = nil
	if err != nil || len(blanks) == 0 {
		return unplaced, err
	}
	if err := c.passTaken(blanks); err != nil {
		return nil, err
	}
	return unplaced, c.hand(blanks)
}

// drawFor is findBlanks, and then gives the draws their numbers.
func (c *Call) drawFor(fields []*model.Field, draws draws, mayPassOver bool) (blanks []Number, unplaced []Unplaced, err error) {
	blanks, unplaced, err = c.findBlanks(fields, draws, mayPassOver)
	if err != nil || len(blanks) == 0 {
		return nil, unplaced, err
	}
	if err := c.admitCodes(fields, blanks); err != nil {
		return nil, nil, err
	}
	for name, taken := range c.ahead {
		if d := draws[name]; d != nil && d.Count <= taken.Count {
			d.Blocks = taken.Blocks
		}
	}
	return blanks, unplaced, c.take(draws)
}

// findBlanks returns a Number without a value for each blank field, and counts it in its draw.
func (c *Call) findBlanks(fields []*model.Field, draws draws, mayPassOver bool) (blanks []Number, unplaced []Unplaced, err error) {
	type located struct {
		place *model.Place
		draw  *draw
	}
	latest := make([]located, len(fields))
	for i, r := range c.Records {
		for j, f := range fields {
			if !r.IsBlank(f.Column) {
				continue
			}
			at, previous := &latest[j], latest[j].place
			if at.place == nil || f.HasInputs() { // or else all records are alike
				place, err := c.Locator.LocateAfter(at.place, f, r)
				if mayPassOver && errors.Is(err, fault.ErrInvalidTag) {
					unplaced = append(unplaced, Unplaced{Record: i, Field: f, Why: err})
					continue
				}
				if err != nil {
					return nil, nil, err
				}
				if place != at.place {
					*at = located{place, draws.at(f, place)}
				}
			}
			if blanks == nil {
				blanks = make([]Number, 0, (len(c.Records)-i)*len(fields))
			}
			at.draw.Count++
			blanks = append(blanks, Number{Record: i, Field: f, Place: at.place, draw: at.draw, newPlace: at.place != previous})
		}
	}
	return blanks, unplaced, nil
}

// hand gives each blank the next number of its draw.
func (c *Call) hand(blanks []Number) error {
	if c.Numbers == nil {
		c.Numbers = blanks[:0] // each is appended over itself, which saves a copy of a large batch
	}
	for i := range blanks {
		n := &blanks[i]
		if !c.Records[n.Record].IsBlank(n.Field.Column) {
			return fmt.Errorf("seqplugin: %s: %w: record %d shares this field with an earlier one; pass each record once",
				n.Field.Label, gorm.ErrInvalidData, n.Record)
		}
		n.N, n.Origin = n.draw.Next()
		if err := c.Write(n); err != nil {
			return err
		}
		c.Numbers = append(c.Numbers, *n)
	}
	return nil
}
