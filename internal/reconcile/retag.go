package reconcile

import (
	"cmp"
	"slices"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// followChangedTag brings a sequence that is in use into line with what a deploy has changed in its tags.
func (s *survey) followChangedTag(own seqrow.Row) error {
	if err := s.applyStart(own); err != nil {
		return err
	}
	derived := s.firstField(func(f *model.Field) bool { return f.Tag.Derived() })
	f := cmp.Or(derived, s.firstField(func(f *model.Field) bool { return !f.IsSoleKey() }))
	if f == nil || s.binding().Field != nil { // A scrambled tag cannot change its counters.
		return nil
	}
	if changed, err := s.countsInOtherRows(f, own); err != nil || !changed {
		return err
	}
	s.columns = slices.DeleteFunc(s.columns, func(c *column) bool { return c.field.Tag.Derived() != f.Tag.Derived() })
	err := s.syncAgain()
	if fault.IsRefusal(err) { // The change is only inferred, so it must not keep the app from starting.
		s.warn("seems to have gained or lost a scope or a period in %s, and Setup cannot tell where its numbers stand; call Sync", f.Label)
		return nil
	}
	return err
}

// applyStart makes the counters that are yet to be created begin at the tag's start. They
// copy the min of the own row, which is left alone if the own row is itself a running counter.
func (s *survey) applyStart(own seqrow.Row) error {
	f := s.firstField(func(f *model.Field) bool { return f.Tag.Derived() && f.Tag.Start > own.Floor()+1 })
	if f == nil || own.Value > own.Floor() && s.firstField((*model.Field).UsesOwnRow) != nil {
		return nil
	}
	return s.table.RaiseMin(s.context(), own, f.Tag.Start)
}

// countsInOtherRows reports whether the field's tag has gained its first scope or period, or has
// lost its last. The numbers so far then came from the own row and will now come from derived
// rows, or the other way round.
//
// A tag may also change back, to rows that have fallen behind. A string's counter finds that out
// from its table. An integer's counter may not, so its rows are compared by their values.
func (s *survey) countsInOtherRows(f *model.Field, own seqrow.Row) (bool, error) {
	t := f.Tag
	if !t.Derived() {
		if t.Text && own.Value > 0 {
			return false, nil
		}
		return s.table.HasDerivedRowAbove(s.context(), s.sequence, own.Value)
	}
	if own.Value == 0 || f.UsesOwnRow() {
		return false, nil
	}
	var behindUpTo int64
	if !t.Text && t.Series.Reset == tag.Never && s.firstField((*model.Field).UsesOwnRow) == nil {
		behindUpTo = own.Value - 1
	}
	caughtUp, err := s.table.HasDerivedRowAbove(s.context(), s.sequence, behindUpTo)
	return !caughtUp, err
}

// syncAgain moves the counters past the stored numbers that Setup can read.
func (s *survey) syncAgain() error {
	if err := s.readRows(true); err != nil {
		return err
	}
	if err := s.readUnread(); err != nil {
		return err
	}
	plan, err := s.planSync()
	if err != nil {
		return err
	}
	return plan.apply()
}
