package survey

import (
	"cmp"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Sync moves each counter up to the highest number that the records hold.
func Sync(app *appdb.App, db *gorm.DB, models []any) error {
	surveys, err := surveysThrough(app, db, "Sync", models)
	if err != nil || db.DryRun {
		return err
	}
	for _, s := range surveys {
		t := s.target()
		s.joined = t.InTransaction()
		if err := t.ReserveWrite(); err != nil {
			return err
		}
		if err := s.checkCodesForSync(); err != nil {
			return err
		}
		if err := s.readRows(t.Context(), t.SequencesOutside()); err != nil {
			return err
		}
	}
	if err := scanOf(surveys).run(); err != nil {
		return err
	}
	for _, s := range surveys {
		if err := cmp.Or(s.refuseUnreadable(), s.refuseForeignCodes()); err != nil {
			return err
		}
	}
	// Every refusal comes before the first move.
	plans := make([]*syncPlan, len(surveys))
	for i, s := range surveys {
		plans[i], err = s.planSync()
		if err != nil {
			return err
		}
	}
	for _, plan := range plans {
		if err := plan.apply(); err != nil {
			return err
		}
	}
	return nil
}

// syncPlan is what Sync will write for one sequence.
type syncPlan struct {
	survey          *survey
	own             store.Row // the sequence's own row
	isNew           bool      // it has yet to be created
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
	if p.isNew {
		if err := s.createRows(ctx, outside, p.own); err != nil {
			return err
		}
	}
	if err := outside.Advance(ctx, p.cached...); err != nil {
		return err
	}
	// The app's transaction may hold these rows, and its rollback must leave no gap.
	inside, err := t.SequencesInside()
	if err != nil {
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
