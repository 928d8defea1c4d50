package survey

import (
	"context"
	"errors"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// EnsureRow creates a pertable field's row, and the sequence table, if they are
// missing. joined says that t is in a transaction that the call did not begin.
func EnsureRow(t appdb.Target, m *model.Model, f *model.Field, joined bool) error {
	table := t.SequencesOutside()
	err := table.Prepare(t.Context(), []seqrow.ID{{Name: f.Sequence}})
	if !table.IsMissing(err) {
		return err
	}
	ctx, cancel := t.WithTimeout()
	defer cancel()
	err = surveyOfField(t, m, f, joined).start(ctx, table)

	timedOut := errors.Is(err, context.DeadlineExceeded) && t.Context().Err() == nil
	if timedOut && table.Caches() {
		return fault.AboutRow(f.Sequence, fmt.Errorf("%w. The first use of %s makes the row %q on another connection, which waits for a "+
			"TRUNCATE, ALTER, LOCK TABLES or CREATE TABLE on this one; call Setup before that, outside the transaction",
			err, f.Label, f.Sequence))
	}
	return err
}

// Largest returns the value that the missing row of a pertable field would start with.
func Largest(t appdb.Target, m *model.Model, f *model.Field) (int64, error) {
	s := surveyOfField(t, m, f, t.InTransaction())
	if err := s.readUnread(t.Context(), t.SequencesOutside()); err != nil {
		return 0, err
	}
	return max(s.highestOwn(), f.Tag.Start-1), nil
}

func surveyOfField(t appdb.Target, m *model.Model, f *model.Field, joined bool) *survey {
	s := newSurvey(t.App, f.Sequence)
	s.joined = joined
	s.add(&column{appTable: newAppTable(m, t.DB, t), field: f})
	return s
}
