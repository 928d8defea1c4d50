package gormapi

import (
	"errors"
	"fmt"
	"math"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/reconcile"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Peek returns what the named field of a record would get now.
func Peek(app *appdb.App, db *gorm.DB, value any, name string) (string, error) {
	if err := appdb.Usable(db, "Peek"); err != nil {
		return "", err
	}
	s, err := subjectOf(app, db, value, name)
	if err != nil {
		return "", err
	}
	place, err := s.place()
	if err != nil {
		return "", err
	}
	if err := reconcile.CheckSecret(s.target, s.field); err != nil {
		return "", err
	}
	n, origin, err := s.next(place.ID, s.field.Tag.Text && place.Series.Dated())
	if err == nil && !(s.field.IsKey() && numbering.IsCached(s.target, s.field)) { // Create does not ask the table about a cached key.
		n, err = s.firstFree(place, n, origin)
	}
	if err != nil {
		return "", err
	}
	next, err := s.field.Render(place, n, origin)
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

// firstFree returns what the record would get if its counter gave n.
func (s *subject) firstFree(place *model.Place, n int64, origin *counter.Origin) (int64, error) {
	call := numbering.NewCall(s.target, s.model, []record.Record{s.record})
	return call.FirstFree(s.field, place, n, origin)
}

// latestRow returns the counter's row, including the numbers that the app's transaction has taken and not committed.
func (s *subject) latestRow(id seqrow.ID) (seqrow.Row, error) {
	t := s.target
	if s.field.Tag.Gapless && t.InTransaction() {
		latest, err := t.ReadsLatest(t.Context())
		if err != nil {
			return seqrow.Row{}, err
		}
		if latest { // This avoids a second connection, which a full pooler could not give.
			return rowInTx(t, id)
		}
	}
	row, err := t.OnClaimPool().Row(t.Context(), id)
	if t.Sequences.IsMissing(err) && t.InTransaction() && t.Sequences.MayBeUncommitted(id.Sequence()) {
		return t.Sequences.InTx(t.Conn()).Row(t.Context(), id) // Sync may have started it there
	}
	if err != nil || !s.field.Tag.Gapless || !mayHaveClaimed(t, id) {
		return row, err
	}
	own, err := rowInTx(t, id)
	if own.Value >= row.Value {
		row.Value, row.Min = own.Value, own.Min // SetNext may have moved the min
	}
	return row, err
}

func rowInTx(t appdb.Target, id seqrow.ID) (seqrow.Row, error) {
	inside, err := t.InTx()
	if err != nil {
		return seqrow.Row{}, err
	}
	return inside.Row(t.Context(), id)
}

// mayHaveClaimed reports whether the app's transaction can have taken numbers from a row.
// Reading a missing row in the transaction could lock the gap in which that row must be created.
func mayHaveClaimed(t appdb.Target, id seqrow.ID) bool {
	if !t.InTransaction() {
		return false
	}
	if !t.Dialect().Traits().CreatesRowsAhead {
		return true
	}
	_, err := t.OnClaimPool().Row(t.Context(), seqrow.ID{Name: id.Name})
	return !t.Sequences.IsMissing(err)
}
