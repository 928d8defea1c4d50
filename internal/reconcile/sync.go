package reconcile

import (
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Sync moves each counter up to the highest number that the records hold.
func Sync(app *appdb.App, db *gorm.DB, models []any) error {
	sequences, err := sequencesThrough(app, db, "Sync", models)
	if err != nil || db.DryRun {
		return err
	}
	for _, s := range sequences {
		if err := s.prepareToWrite(); err != nil {
			return err
		}
		if err := s.checkSecret(true); err != nil {
			return err
		}
	}
	if err := readStored(sequences); err != nil {
		return err
	}
	for _, s := range sequences {
		for _, found := range s.sortedFindings() {
			if found.refusal != nil {
				return found.refusal
			}
		}
	}
	// Every refusal comes before the first move.
	var plans []*syncPlan
	for _, s := range sequences {
		hidden, err := s.seesNoRecordsToStartFrom()
		if err != nil {
			return err
		}
		if hidden { // This is no error, so that a loop over all tenants can go on.
			s.warn("was not started, since row-level security shows none of its records; %s", adviceOnRowSecurity)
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
func (s *sequence) prepareToWrite() error {
	s.inAppTx = s.target().InTransaction()
	if !s.inAppTx || !s.isGapless() || !s.table.Caches() {
		return s.target().ReserveWrite()
	}
	// A transaction cannot use a sequence table that is newer than its snapshot.
	if _, err := s.table.Rows(s.context(), []string{s.name}); !s.table.IsMissing(err) {
		return err
	}
	return s.table.Create(s.context())
}

func (s *sequence) isGapless() bool {
	return s.firstField(func(f *model.Field) bool { return f.Tag.Gapless }) != nil
}

// seesNoRecordsToStartFrom reports whether the sequence has no row, and row-level security hides all its records.
func (s *sequence) seesNoRecordsToStartFrom() (bool, error) {
	if _, exists := s.rows[s.name]; exists || len(s.findings) > 0 {
		return false, nil
	}
	for _, c := range s.columns {
		if hidden, err := c.rowSecurityHidesAll(); hidden || err != nil {
			return hidden, err
		}
	}
	return false, nil
}

// syncPlan is what Sync will write for one sequence.
type syncPlan struct {
	sequence        *sequence
	own             seqrow.Row // the sequence's own row
	isNew           bool       // the own row has yet to be created
	cached, gapless []store.Mark
}

func (s *sequence) planSync() (plan *syncPlan, err error) {
	own, exists := s.rows[s.name]
	if exists {
		err = s.eachColumn(func(c *column) error { return c.requireOneSequenceTable(false) })
	} else {
		own, err = s.planStart()
	}
	if err != nil {
		return nil, err
	}
	plan = &syncPlan{sequence: s, own: own, isNew: !exists}
	for _, found := range s.sortedFindings() {
		if err := plan.add(found); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// add plans to move a counter, if it is behind.
func (p *syncPlan) add(found *finding) error {
	row, stored := p.sequence.rows[found.id.Name]
	if !stored {
		row = p.own.Derived(found.id.Name)
	}
	if err := p.sequence.refuseForeignCodes(found, row); err != nil {
		return err
	}
	f := found.field
	mark := store.Mark{ID: found.id, Value: found.highest}
	switch {
	case found.highest <= row.Value:
	case found.highest > row.Max:
		return fault.Sequence(fault.ErrExhausted, row.Name, "ends at %d, but %s holds %d; %s", row.Max, f.Label, found.highest, f.HowToGoOn())
	case stored && p.sequence.seemsWrapped(found, row):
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
	s := p.sequence
	if err := s.bindSecret(); err != nil {
		return err
	}
	// Gapless rows move in the app's transaction, which may hold their locks, and whose rollback must leave no gap.
	inside, err := s.target().InTx()
	if err != nil {
		return err
	}
	table := s.table
	if p.isNew && s.isGapless() { // The transaction's records decide where the sequence starts, so its rows roll back with them.
		table = inside
	}
	if p.isNew {
		if err := s.createRows(table, p.own); err != nil {
			return err
		}
	}
	if err := table.Advance(s.context(), p.cached...); err != nil {
		return err
	}
	if err := inside.Advance(s.context(), p.gapless...); err != nil {
		return err
	}
	for name, found := range s.findings {
		s.app.Allocator.DropUpTo(name, found.highest)
	}
	return nil
}
