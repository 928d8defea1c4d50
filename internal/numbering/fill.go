package numbering

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/reconcile"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Unplaced is a blank field whose counter cannot be told from its record.
type Unplaced struct {
	Record int
	Field  *model.Field
	Why    error
}

// TakeAhead takes the numbers of cached fields that depend on nothing in a record, and writes
// none. The next Fill uses them if it draws on the same rows, and drops any that it does not need.
func (c *Call) TakeAhead(fields []*model.Field) error {
	c.ahead = draws{}
	blanks, _, err := c.findBlanks(fields, c.ahead, false)
	if err != nil {
		return err
	}
	c.Numbers = blanks[:0] // Fill uses this memory again.
	return c.take(c.ahead)
}

// Fill numbers those of the fields that are blank: records in order, and each record's fields in order. Set mayPassOver
// if the records may be stored already. A field whose counter cannot be told is then returned, and is no error.
func (c *Call) Fill(fields []*model.Field, mayPassOver bool) ([]Unplaced, error) {
	c.NotePresets(fields)
	all := draws{}
	blanks, unplaced, err := c.findBlanks(fields, all, mayPassOver)
	for name, taken := range c.ahead {
		if d := all[name]; d != nil && d.Count <= taken.Count {
			d.Blocks = taken.Blocks
		}
	}
	c.ahead = nil
	if err != nil || len(blanks) == 0 {
		return unplaced, err
	}
	if err := c.take(all); err != nil {
		return nil, err
	}
	if err := c.passTaken(blanks); err != nil {
		return nil, err
	}
	return unplaced, c.handOut(blanks)
}

// findBlanks returns a Number without a value for each blank field, and adds 1 to the Count of that field's draw.
func (c *Call) findBlanks(fields []*model.Field, draws draws, mayPassOver bool) (blanks []Number, unplaced []Unplaced, err error) {
	type located struct {
		place *model.Place
		draw  *draw
	}
	latest := make([]located, len(fields))
	blanks = c.Numbers[len(c.Numbers):]
	for i, r := range c.Records {
		for j, f := range fields {
			if !r.IsBlank(f.Column) || f.Source != nil && SourceIn(blanks, i, f) == nil {
				continue
			}
			at, previous := &latest[j], latest[j].place
			if at.place == nil || f.HasInputs() { // Without inputs, all records have one place.
				place, err := c.Locator.LocateAfter(at.place, f, r)
				if mayPassOver && errors.Is(err, fault.ErrInvalidTag) {
					unplaced = append(unplaced, Unplaced{Record: i, Field: f, Why: err})
					continue
				}
				if err == nil && at.place == nil {
					err = reconcile.AdmitCodes(c.Target, f)
				}
				if err != nil {
					return nil, nil, err
				}
				if place != at.place {
					*at = located{place, draws.at(f, place)}
				}
			}
			if cap(blanks) == 0 {
				blanks = make([]Number, 0, (len(c.Records)-i)*len(fields))
			}
			if f.Source == nil {
				at.draw.Count++
				at.draw.mayReorder = mayPassOver && f.Tag.Gapless
			} else {
				at.draw = SourceIn(blanks, i, f).draw
			}
			blanks = append(blanks, Number{Record: i, Field: f, Place: at.place, draw: at.draw, newPlace: at.place != previous})
		}
	}
	return blanks, unplaced, nil
}

// handOut gives each blank the next number of its draw.
func (c *Call) handOut(blanks []Number) error {
	if len(c.Numbers) == 0 {
		c.Numbers = blanks[:0] // Each blank is appended over itself, which saves a copy of a large batch.
	}
	for i := range blanks {
		n := &blanks[i]
		if !c.Records[n.Record].IsBlank(n.Field.Column) {
			return fmt.Errorf("seqplugin: %s: %w: record %d shares this field with an earlier one; pass each record once",
				n.Field.Label, gorm.ErrInvalidData, n.Record)
		}
		n.N, n.Origin = n.dealtFrom(&n.draw.Draw, blanks[:i])
		if err := c.Write(n); err != nil {
			return err
		}
		c.Numbers = append(c.Numbers, *n)
	}
	return nil
}

// dealtFrom takes the blank's number from d. A follower gets that of its source, which is among earlier.
func (n *Number) dealtFrom(d *alloc.Draw, earlier []Number) (int64, *counter.Origin) {
	if n.Field.Source == nil {
		return d.Next()
	}
	source := SourceIn(earlier, n.Record, n.Field)
	return source.N, source.Origin
}

// draw is the numbers that the call takes from one row.
type draw struct {
	alloc.Draw
	field      *model.Field // the first field that gets numbers from it
	unsure     bool         // no clearance covers its numbers, so the table must be asked
	mayReorder bool         // an upsert may give any of its numbers to any of its records
}

// span returns the lowest and the highest of the numbers that were drawn.
func (d *draw) span() (lowest, highest int64) {
	lowest = d.Blocks[0].First
	for _, b := range d.Blocks {
		lowest, highest = min(lowest, b.First), max(highest, b.Last)
	}
	return lowest, highest
}

// origin describes the row as the draw's latest claim found it.
func (d *draw) origin() *counter.Origin { return d.Blocks[len(d.Blocks)-1].Origin }

// draws has one draw for each row, by its name.
type draws map[string]*draw

// at returns the draw on the row of p, and adds one if there is none.
func (all draws) at(f *model.Field, p *model.Place) *draw {
	d := all[p.ID.Name]
	if d == nil {
		d = &draw{Draw: alloc.Draw{ID: p.ID}, field: f}
		if f.Tag.Text && f.HasInputs() { // The record decides how many digits fit.
			d.Limit = f.LimitAt(p, "")
		}
		all[p.ID.Name] = d
	}
	if f.Tag.Text && p.Series.Dated() {
		d.Dated = true
	}
	return d
}

// take gets the draws' numbers. The cached ones come first, so that no claim is
// waited for while a gapless row is locked.
func (c *Call) take(all draws) error {
	var cached, inTransaction []*alloc.Draw
	for _, d := range all {
		switch {
		case d.Blocks != nil: // TakeAhead has served it.
		case IsCached(c.Target, d.field):
			d.InTx = c.Target.InTransaction()
			cached = append(cached, &d.Draw)
		default:
			inTransaction = append(inTransaction, &d.Draw)
		}
	}
	for _, list := range [][]*alloc.Draw{cached, inTransaction} {
		if len(list) == 0 {
			continue
		}
		slices.SortFunc(list, byName)
		err := c.takeAlike(all, list)
		if errors.Is(err, fault.ErrExhausted) {
			row, _ := fault.RowOf(err)
			return fmt.Errorf("%w; %s", err, cmp.Or(all[row], all[list[0].Name]).field.HowToGoOn())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeAlike takes the numbers of draws that are all cached, or all uncached. If the row of a
// pertable field is missing, it creates the row and tries again.
func (c *Call) takeAlike(all draws, list []*alloc.Draw) error {
	t, cached := c.Target, IsCached(c.Target, all[list[0].Name].field)
	var err error
	if cached {
		err = t.App.Allocator.Take(t.Context(), list)
	} else {
		err = c.createRowsAndTake(all, list)
	}
	// On a server, a failed claim in the transaction may have raised the other rows, so it must not be repeated.
	mayRepeat := cached || !HasServer(t)
	createsItsRow := func(d *alloc.Draw) bool { return all[d.Name].field.CreatesItsRow() }
	if err != nil && mayRepeat && t.Sequences.IsMissing(err) && slices.ContainsFunc(list, createsItsRow) {
		return c.createRowsAndTake(all, list)
	}
	return err
}

func (c *Call) createRowsAndTake(all draws, list []*alloc.Draw) error {
	t := c.Target
	var gapless *draw
	for _, taking := range list {
		d := all[taking.Name]
		if gapless == nil && d.field.Tag.Gapless {
			gapless = d
		}
		if !d.field.CreatesItsRow() {
			continue
		}
		if err := reconcile.EnsureRow(t, c.Model, d.field, c.InAppTransaction()); err != nil {
			return err
		}
	}
	if IsCached(t, all[list[0].Name].field) {
		return t.App.Allocator.Take(t.Context(), list)
	}
	if gapless != nil && c.savepoint == nil {
		if err := c.beginGapless(gapless.field.Label, gapless.Name); err != nil {
			return err
		}
	}
	return t.App.Allocator.TakeIn(t.Context(), t.Conn(), list)
}

func byName(a, b *alloc.Draw) int { return strings.Compare(a.Name, b.Name) }

// A follower is a field whose tag starts with .Name, and which prints the number of its source.
//
// If the call numbers the source, the follower gets a Number with the same N from the same draw. So the
// table is asked about its values too, and an upsert treats them as generated. If the source holds
// a number already, no counter is involved, and the follower is listed in Call.Copied.

// SourceIn returns the Number of a follower's source in record i, or nil. numbers must end with those of record i.
func SourceIn(numbers []Number, i int, follower *model.Field) *Number {
	for at := len(numbers) - 1; at >= 0 && numbers[at].Record == i; at-- {
		if numbers[at].Field == follower.Source {
			return &numbers[at]
		}
	}
	return nil
}

// followersOf returns what the followers of a field would get with its number n, in the call's first record.
func (c *Call) followersOf(source *model.Field, n int64, origin *counter.Origin) (numbers []Number) {
	fields, _ := c.Target.Fields(c.Model) // The caller has found source among them.
	for _, f := range fields {
		if f.Source != source {
			continue
		}
		if place, err := c.Locator.Locate(f, c.Records[0]); err == nil {
			numbers = append(numbers, Number{Field: f, Place: place, N: n, Origin: origin})
		}
	}
	return numbers
}

// CopyFromSources fills the blank followers whose source is set. With mayPassOver,
// it returns those that it cannot place, as Fill does.
func (c *Call) CopyFromSources(fields []*model.Field, mayPassOver bool) (unplaced []Unplaced, err error) {
	for _, f := range fields {
		if f.Source == nil {
			continue
		}
		var origin *counter.Origin
		for i, r := range c.Records {
			if !r.IsBlank(f.Column) || r.IsBlank(f.Source.Column) {
				continue
			}
			if origin == nil {
				if origin, err = c.originOf(f); err != nil {
					return nil, err
				}
			}
			err := c.copyFromSource(Number{Record: i, Field: f, Origin: origin})
			if mayPassOver && errors.Is(err, fault.ErrInvalidTag) {
				unplaced = append(unplaced, Unplaced{Record: i, Field: f, Why: err})
			} else if err != nil {
				return nil, err
			}
		}
	}
	return unplaced, nil
}

// copyFromSource leaves the follower blank if the source holds a text that its format did not print.
func (c *Call) copyFromSource(n Number) (err error) {
	n.Place, n.N, err = c.Locator.LocateBySource(n.Field, c.Records[n.Record], n.Origin.Code)
	if err != nil || n.N == 0 {
		return err
	}
	if err := c.Write(&n); err != nil {
		return err
	}
	c.Copied = append(c.Copied, n)
	c.NotePreset(n.Field, n.Place, n.Value.String())
	return nil
}

// originOf checks the secret, and returns the code and the max of the follower's sequence.
// It reads the sequence's row only if the follower or its source may print them.
func (c *Call) originOf(f *model.Field) (*counter.Origin, error) {
	t := c.Target
	err := cmp.Or(reconcile.CheckSecret(t, f.Source), reconcile.AdmitCodes(t, f))
	needsRow := func(f *model.Field) bool { return f.Tag.Text && (f.Tag.FormatFrom != "" || f.Tag.Series.ReadsCode()) }
	if err != nil || !needsRow(f) && !needsRow(f.Source) {
		return &counter.Origin{}, err
	}
	row, err := t.OnClaimPool().Row(t.Context(), seqrow.ID{Name: f.Sequence})
	return &counter.Origin{Code: row.Code, Max: row.Max}, err
}
