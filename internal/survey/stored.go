package survey

import (
	"context"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/store"
)

// reading is how Sync or Audit reads the records that the caller's chain finds, and their rows.
type reading struct {
	// rowsThrough returns the sequence table as the call must see it.
	rowsThrough func(appdb.Target) (*store.Table, error)
	// onNumber, if set, sees each number.
	onNumber func(*survey, *finding, model.Reading)
	// needsRowsFirst, if set, reports whether findings are in doubt because their rows were read after them.
	needsRowsFirst func(*survey) bool
}

// run fills the surveys. Their rows are read before their records. But a partial survey
// learns only from its records which rows it is about, and reads the records again if
// that order leaves a doubt.
func (r reading) run(ctx context.Context, surveys []*survey) error {
	for _, s := range surveys {
		if err := s.noteIfPartial(ctx); err != nil {
			return err
		}
		if err := r.readRows(ctx, s); err != nil {
			return err
		}
	}
	if err := r.scan(surveys); err != nil {
		return err
	}
	var inDoubt []*survey
	for _, s := range surveys {
		if !s.partial {
			continue
		}
		lacksCode := s.mayLackACode()
		if lacksCode {
			s.needsAllRows = true
		}
		if err := r.readRows(ctx, s); err != nil {
			return err
		}
		if lacksCode || r.needsRowsFirst != nil && r.needsRowsFirst(s) {
			clear(s.findings)
			inDoubt = append(inDoubt, s)
		}
	}
	return r.scan(inDoubt)
}

func (r reading) readRows(ctx context.Context, s *survey) error {
	table, err := r.rowsThrough(s.target())
	if err != nil {
		return err
	}
	return s.readRows(ctx, table)
}

func (r reading) scan(surveys []*survey) error {
	records := scan{onNumber: r.onNumber}
	for _, s := range surveys {
		for _, c := range s.columns {
			records.add(s, c)
		}
	}
	return records.run()
}

// noteIfPartial finds out whether the survey may miss records. It refuses a connection
// from which row-level security hides them all, and on which no tenant can have been named.
func (s *survey) noteIfPartial(ctx context.Context) error {
	for _, c := range s.columns {
		hides, err := c.hidesRecords()
		if err != nil {
			return err
		}
		if hides || c.isFiltered() || c.isElsewhere() {
			s.partial = true
		}
		if !hides || c.hasOwnSession() {
			continue
		}
		blind, err := c.isBlind(ctx)
		if err != nil {
			return err
		}
		if blind {
			return fault.Sequence(fault.ErrNotFound, s.sequence, "cannot be compared with %s, since row-level security shows none of "+
				"its records; pass a transaction in which a tenant is set, or the db of a role that bypasses it", c.target.Table())
		}
	}
	return nil
}
