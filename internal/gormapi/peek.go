package gormapi

import (
	"errors"
	"fmt"
	"math"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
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

// call returns a call for the subject's one record.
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
