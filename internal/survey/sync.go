package survey

import (
	"cmp"
	"context"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Sync moves each counter up to the highest number that the records hold.
func Sync(app *appdb.App, db *gorm.DB, models []any) error {
	surveys, err := surveysThrough(app, db, "Sync", models)
	if err != nil || db.DryRun {
		return err
	}
	ctx := db.Statement.Context
	for _, s := range surveys {
		if err := s.prepareToWrite(ctx); err != nil {
			return err
		}
		if err := s.checkCodesForSync(); err != nil {
			return err
		}
	}
	outside := func(t appdb.Target) (*store.Table, error) { return t.SequencesOutside(), nil }
	if err := (reading{rowsThrough: outside}).run(ctx, surveys); err != nil {
		return err
	}
	for _, s := range surveys {
		if err := cmp.Or(s.refuseUnreadable(), s.refuseForeignCodes()); err != nil {
			return err
		}
	}
	// Every refusal comes before the first move.
	var plans []*syncPlan
	for _, s := range surveys {
		guess, err := s.wouldGuess(ctx)
		if err != nil {
			return err
		}
		if guess {
			warn(ctx, app, "seqplugin: sequence %q was not started, since row-level security shows none of its records; %s",
				s.sequence, pastRowSecurity)
			continue
		}
		plan, err := s.planSync()
		if err != nil {
			return err
		}
		plans = append(plans, plan)
	}
	for _, plan := range plans {
		if err := plan.apply(); err != nil {
			return err
		}
	}
	return nil
}

// prepareToWrite does what must come before the first read of a transaction that will move rows.
func (s *survey) prepareToWrite(ctx context.Context) error {
	t := s.target()
	s.joined = t.InTransaction()
	if !s.joined || !s.isGapless() || !t.Sequences.Caches() {
		return t.ReserveWrite()
	}
	// A transaction cannot use a table that is newer than its snapshot.
	table := t.SequencesOutside()
	if _, err := table.Pick(ctx, []string{s.sequence}); !table.IsMissing(err) {
		return err
	}
	return table.Create(ctx)
}

func (s *survey) isGapless() bool {
	return slices.ContainsFunc(s.columns, func(c *column) bool { return c.field.Tag.Gapless })
}

// wouldGuess reports whether the sequence has no row, and would start from a tenant
// that has no records. That is no error, so that a loop over all tenants can go on.
func (s *survey) wouldGuess(ctx context.Context) (bool, error) {
	if _, exists := s.rows[s.sequence]; exists || len(s.findings) > 0 {
		return false, nil
	}
	for _, c := range s.columns {
		if blind, err := c.isBlind(ctx); blind || err != nil {
			return blind, err
		}
	}
	return false, nil
}

// syncPlan is what Sync will write for one sequence.
type syncPlan struct {
	survey          *survey
	own             seqrow.Row // the sequence's own row
	isNew           bool       // it has yet to be created
	cached, gapless []store.Mark
}

func (s *survey) planSync() (*syncPlan, error) {
	own, exists := s.rows[s.sequence]
	plan := &syncPlan{survey: s, own: own, isNew: !exists}
	if plan.isNew {
		t := s.target()
		row, err := s.planStart(t.Context(), t.SequencesOutside())
		if err != nil {
			return nil, err
		}
		plan.own = row
	}
	for _, found := range s.sortedFindings() {
		if err := plan.add(found); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// add plans to move a counter, if it is behind.
func (p *syncPlan) add(found *finding) error {
	row, stored := p.survey.rows[found.id.Name]
	if !stored {
		row = p.own.Derived(found.id.Name)
	}
	if err := found.refuseLeap(row); err != nil {
		return err
	}
	f := found.field
	mark := store.Mark{ID: found.id, Value: found.highest}
	switch {
	case found.highest <= row.Value:
	case found.highest > row.Max:
		return fault.Sequence(fault.ErrExhausted, row.Name, "ends at %d, but %s holds %d; %s", row.Max, f.Label, found.highest, f.HowToGoOn())
	case stored && p.survey.seemsWrapped(found, row):
		return fault.Sequence(fault.ErrRegressed, row.Name, "stands at %d and may have wrapped, while %s holds %d; "+
			"if it has not, move it with Advance, or add nocycle", row.Value, f.Label, found.highest)
	case f.Tag.Gapless:
		p.gapless = append(p.gapless, mark)
	default:
		p.cached = append(p.cached, mark)
	}
	return nil
}

func (p *syncPlan) apply() error {
	s := p.survey
	t := s.target()
	ctx, outside := t.Context(), t.SequencesOutside()
	if err := s.bindForSync(); err != nil {
		return err
	}
	// The app's transaction may hold gapless rows, and its rollback must leave no gap.
	inside, err := t.SequencesInside()
	if err != nil {
		return err
	}
	if p.isNew && s.isGapless() {
		// Its records decide where the sequence starts, so the rows stand or fall with them.
		outside = inside
	}
	if p.isNew {
		if err := s.createRows(ctx, outside, p.own); err != nil {
			return err
		}
	}
	if err := outside.Advance(ctx, p.cached...); err != nil {
		return err
	}
	if err := inside.Advance(ctx, p.gapless...); err != nil {
		return err
	}
	for name, found := range s.findings {
		s.app.Allocator.DropUpTo(name, found.highest)
	}
	return nil
}
