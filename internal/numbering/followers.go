package numbering

import (
	"cmp"
	"errors"
	"slices"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/reconcile"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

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

// Written returns all that the call has put into its records.
func (c *Call) Written() []Number {
	if c.Copied == nil {
		return c.Numbers
	}
	return slices.Concat(c.Numbers, c.Copied)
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
