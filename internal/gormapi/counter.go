package gormapi

import (
	"errors"
	"fmt"
	"math"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/reconcile"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Peek returns what the named field of a record would get now.
func Peek(app *appdb.App, db *gorm.DB, value any, name string) (string, error) {
	s, err := subjectOf(app, db, "Peek", value, name)
	if err != nil {
		return "", err
	}
	place, err := s.locator.Locate(s.field, s.record)
	if err != nil {
		return "", err
	}
	printedAt, err := s.locator.Locate(s.named, s.record)
	if err != nil {
		return "", err
	}
	if err := reconcile.CheckSecret(s.target, s.named); err != nil {
		return "", err
	}
	n, origin, err := s.next(place.ID, s.named.Tag.Text && printedAt.Series.Dated())
	if err == nil && (s.model.HasFollowers() || s.call().WouldAsk(s.field, place, n, origin)) {
		n, err = s.call().FirstFree(s.field, place, n, origin)
	}
	if err != nil {
		return "", err
	}
	next, err := s.named.Render(printedAt, n, origin)
	if err != nil {
		return "", err
	}
	return next.String(), nil
}

// next returns the counter's next number: from memory if this process holds any, and otherwise from its row.
func (s *subject) next(id seqrow.ID, dated bool) (int64, *counter.Origin, error) {
	t := s.target
	n, origin, held := t.App.Allocator.Held(id.Name, dated)
	if held {
		return n, origin, nil
	}
	row, err := s.latestRow(id)
	if t.Sequences.IsMissing(err) && s.field.CreatesItsRow() {
		row = seqrow.Row{Name: id.Name, Max: math.MaxInt64, Step: seqrow.DefaultStep}
		row.Value, err = reconcile.Largest(t, s.model, s.field)
		row.Value = max(row.Value, t.App.Allocator.Claimed(id.Name))
	}
	if err != nil {
		return 0, nil, err
	}
	n, origin, err = t.App.Allocator.Foresee(t.Context(), t.OnClaimPool(), id, row)
	if errors.Is(err, fault.ErrExhausted) {
		err = fmt.Errorf("%w; %s", err, s.field.HowToGoOn())
	}
	return n, origin, err
}

func (s *subject) call() *numbering.Call {
	call := numbering.NewCall(s.target, s.model, []record.Record{s.record})
	return &call
}

// latestRow returns the counter's row, including the numbers that the app's transaction has taken and not committed.
func (s *subject) latestRow(id seqrow.ID) (seqrow.Row, error) {
	t := s.target
	if s.field.Tag.Gapless {
		table, err := t.InTx()
		if err != nil {
			return seqrow.Row{}, err
		}
		if t.HasRewound(id.Name) {
			return table.Row(t.Context(), id)
		}
		return table.LatestRow(t.Context(), id)
	}
	row, err := t.OnClaimPool().Row(t.Context(), id)
	if t.Sequences.IsMissing(err) && t.InTransaction() && t.Sequences.MayBeUncommitted(id.Sequence()) {
		return t.Sequences.InTx(t.Conn()).Row(t.Context(), id) // Sync may have started the sequence in this transaction.
	}
	return row, err
}

// counterToMove finds the counter that SetNext or Rewind is called on. The place is nil in a dry run.
func counterToMove(app *appdb.App, db *gorm.DB, call string, value any, name string) (*subject, *model.Place, error) {
	s, err := subjectOf(app, db, call, value, name)
	if err != nil || db.DryRun {
		return nil, nil, err
	}
	if err := s.target.ReserveWrite(); err != nil {
		return nil, nil, err
	}
	place, err := s.placeAsNumbered()
	return s, place, err
}

// moveInTransaction calls move in the app's transaction, or else in a new one, and undoes it if it fails.
func (s *subject) moveInTransaction(db *gorm.DB, place *model.Place, move func(appdb.Target) error) error {
	return inTransaction(db, s.target, []*model.Field{s.field}, func(t appdb.Target, _ bool) error {
		attempt := func() error { return move(t) }
		err := numbering.Atomically(t, s.model, s.field.Label, place.ID.Name, attempt)
		if t.Dialect().Classify(err) == dialect.Duplicate { // Another transaction has just created the row.
			err = numbering.Atomically(t, s.model, s.field.Label, place.ID.Name, attempt)
		}
		return err
	})
}

// Rewind sets the gapless counter of a record's named field back to the highest number that its records hold.
func Rewind(app *appdb.App, db *gorm.DB, value any, name string) error {
	s, place, err := counterToMove(app, db, "Rewind", value, name)
	if place == nil {
		return err
	}
	if !s.field.Tag.Gapless {
		return fault.Tag(s.field.Label, errors.New("other processes may hold its numbers in memory, so Rewind would repeat them; add gapless"))
	}
	if err := reconcile.CheckSecret(s.target, s.field); err != nil {
		return err
	}
	return s.moveInTransaction(db, place, func(t appdb.Target) error {
		return reconcile.Rewind(t, s.model, s.field, s.record, place)
	})
}

// SetNext makes next the next number of the counter of a record's named field.
func SetNext(app *appdb.App, db *gorm.DB, value any, name string, next int64) error {
	s, place, err := counterToMove(app, db, "SetNext", value, name)
	if place == nil {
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
	if numbering.IsCached(t, s.field) {
		return t.App.Allocator.SetNext(t.Context(), t.Sequences, place.ID, next)
	}
	return s.moveInTransaction(db, place, func(t appdb.Target) error {
		return t.App.Allocator.SetNext(t.Context(), t.Sequences.InTx(t.Conn()), place.ID, next)
	})
}

// requireFit refuses a number that the field, its format or its row cannot hold, or that is stored. It creates no row.
func (s *subject) requireFit(place *model.Place, next int64) error {
	row, err := s.latestRow(place.ID)
	if err != nil {
		return err
	}
	most := min(row.Max, s.field.LimitAt(place, row.Code))
	for _, f := range s.model.Fields {
		if f.Counted().Column == s.field.Column {
			most = min(most, f.Limit(row.Code))
		}
	}
	if next < 1 || next > most {
		return fault.Sequence(fault.ErrExhausted, place.ID.Name, "gives this field numbers from 1 to %d, which %d is not", most, next)
	}
	free, err := s.call().FirstFree(s.field, place, next, &counter.Origin{Code: row.Code, Max: row.Max})
	if free > next && next > row.Value { // Allocator.SetNext judges a number that the row has passed.
		return fault.Sequence(fault.ErrRegressed, place.ID.Name,
			"cannot give %d, since a record holds that or a later number; the next that it can give is %d", next, free)
	}
	return err
}

// NextGapless takes one number from the named row in tx, for no record.
func NextGapless(app *appdb.App, tx *gorm.DB, name string) (int64, error) {
	const label = "NextGapless"
	if err := appdb.Usable(tx, label); err != nil {
		return 0, err
	}
	t, err := app.Target(tx, name)
	if err != nil || tx.DryRun {
		return 0, err
	}
	d := &alloc.Draw{ID: seqrow.IDOf(name), Count: 1}
	err = numbering.Atomically(t, nil, label, name, func() error {
		use := alloc.Use{Label: label, Sequence: d.Sequence(), Derived: d.Base != "", Gapless: true, NoWrap: true}
		if err := app.Allocator.Declare(use); err != nil {
			return err
		}
		return app.Allocator.TakeIn(t.Context(), t.Conn(), []*alloc.Draw{d})
	})
	if err != nil {
		return 0, err
	}
	n, _ := d.Next()
	return n, nil
}
