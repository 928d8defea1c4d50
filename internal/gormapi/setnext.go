package gormapi

import (
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/reconcile"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// SetNext makes next the next number of the counter of a record's named field.
func SetNext(app *appdb.App, db *gorm.DB, value any, name string, next int64) error {
	if err := appdb.Usable(db, "SetNext"); err != nil {
		return err
	}
	s, err := subjectOf(app, db, value, name)
	if err != nil || db.DryRun {
		return err
	}
	if err := s.target.ReserveWrite(); err != nil {
		return err
	}
	place, err := s.placeAsNumbered(s.target.Context())
	if err != nil {
		return err
	}
	err = s.setNext(db, place, next)
	switch {
	case errors.Is(err, fault.ErrExhausted) && next > 0:
		return fmt.Errorf("%w; %s", err, s.field.HowToGoOn())
	case fault.IsRefusal(err):
		return fmt.Errorf("%w; SetNext has left %s as it was", err, s.field.Label)
	default:
		return err
	}
}

func (s *subject) setNext(db *gorm.DB, place *model.Place, next int64) error {
	t := s.target
	if s.field.CreatesItsRow() {
		if err := reconcile.EnsureRow(t, s.model, s.field, t.InTransaction()); err != nil {
			return err
		}
	}
	if err := s.requireFit(place, next); err != nil {
		return err
	}
	if err := reconcile.AdmitCodes(t, s.field); err != nil {
		return err
	}
	if !s.field.Tag.Gapless && t.Sequences.Caches() {
		return t.App.Allocator.SetNext(t.Context(), t.Sequences, place.ID, next)
	}
	explain := func(err error) error {
		return fmt.Errorf("seqplugin: %s: SetNext: %w; check the database and try again", s.field.Label, err)
	}
	return inTransaction(db, t, []*model.Field{s.field}, explain, func(t appdb.Target, _ bool) error {
		return s.setNextIn(t, place.ID, next)
	})
}

// requireFit refuses a number that the field, its format or its row cannot hold, or that is stored. It creates no row.
func (s *subject) requireFit(place *model.Place, next int64) error {
	row, err := s.latestRow(place.ID)
	if err != nil {
		return err
	}
	most := min(row.Max, s.field.LimitAt(place, row.Code))
	if next < 1 || next > most {
		return fault.Sequence(fault.ErrExhausted, place.ID.Name, "gives this field numbers from 1 to %d, which %d is not", most, next)
	}
	free, err := s.firstFree(place, next, &counter.Origin{Code: row.Code, Max: row.Max})
	if free > next && next > row.Value { // The counter itself refuses what it has passed.
		return fault.Sequence(fault.ErrRegressed, place.ID.Name,
			"cannot give %d, since a record holds that or a later number; the next that it can give is %d", next, free)
	}
	return err
}

// setNextIn sets the number in the transaction of t.
func (s *subject) setNextIn(t appdb.Target, id seqrow.ID, next int64) error {
	attempt := func() error {
		return numbering.Atomically(t, s.model, s.field.Label, id.Name, func() error {
			return t.App.Allocator.SetNext(t.Context(), t.Sequences.InTx(t.Conn()), id, next)
		})
	}
	err := attempt()
	if t.Dialect().Classify(err) == dialect.Duplicate { // another transaction has just created the row
		return attempt()
	}
	return err
}
