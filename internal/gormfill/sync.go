package gormfill

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Sync moves each counter up to the highest number that the records hold.
func (f *Filler) Sync(db *gorm.DB, models []any) error {
	surveys, err := f.surveyThrough(db, "Sync", models)
	if err != nil || db.DryRun {
		return err
	}
	ctx := db.Statement.Context
	for _, s := range surveys {
		t := s.holders[0].target
		if err := t.reserveWrite(); err != nil {
			return err
		}
		if err := s.readRows(ctx, t.beside()); err != nil {
			return err
		}
	}
	if err := readRecords(surveys, func(holder) bool { return true }, nil); err != nil {
		return err
	}
	for _, s := range surveys {
		if err := s.refuseUnreadable(); err != nil {
			return err
		}
	}
	// Every refusal comes before the first move.
	moves := make([]func() error, len(surveys))
	for i, s := range surveys {
		if moves[i], err = f.planSync(s); err != nil {
			return err
		}
	}
	for i, s := range surveys {
		if err := moves[i](); err != nil {
			return err
		}
		for name, t := range s.tallies {
			f.numbers.DropUpTo(name, t.highest)
		}
	}
	return nil
}

// surveyThrough is newSurveys for a call that the app makes with its own db.
func (f *Filler) surveyThrough(db *gorm.DB, call string, models []any) ([]*survey, error) {
	if err := usable(db, call); err != nil {
		return nil, err
	}
	if _, err := f.numbers.Table(db.Statement.Context, ""); err != nil {
		return nil, err
	}
	if len(models) == 0 && db.Statement.Model != nil {
		models = []any{db.Statement.Model}
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("seqplugin: %s got no model: %w; pass each tagged model, such as &Invoice{}", call, gorm.ErrInvalidData)
	}
	return f.newSurveys([]*gorm.DB{db}, models)
}

func (f *Filler) planSync(s *survey) (move func() error, err error) {
	t := s.holders[0].target
	ctx, table := t.ctx(), t.beside()
	base, exists := s.rows[s.name]
	if !exists {
		if err := s.noteAllKeys(ctx); err != nil {
			return nil, err
		}
		if err := table.Create(ctx); err != nil {
			return nil, err
		}
		if base, err = s.newRow(ctx, table); err != nil {
			return nil, err
		}
	}
	var gapless, cached []store.Mark
	for _, tally := range s.sorted() {
		row, stored := s.rows[tally.id.Name]
		if !stored {
			row = base.Derived(tally.id.Name)
		}
		mark := store.Mark{ID: tally.id, Value: tally.highest}
		switch {
		case tally.highest <= row.Value:
		case tally.highest > row.Max:
			return nil, fault.Sequence(fault.ErrExhausted, row.Name, "ends at %d, but %s holds %d; %s", row.Max, tally.field.label, tally.highest, tally.field.howToGoOn())
		case stored && f.seemsWrapped(tally, row):
			return nil, fault.Sequence(fault.ErrRegressed, row.Name, "stands at %d and may have wrapped, while %s holds %d; if it has not, move it with Advance, or add nocycle", row.Value, tally.field.label, tally.highest)
		case tally.field.tag.Gapless:
			gapless = append(gapless, mark)
		default:
			cached = append(cached, mark)
		}
	}
	return func() error {
		if !exists {
			if err := s.create(ctx, table, base); err != nil {
				return err
			}
		}
		if err := table.Advance(ctx, cached...); err != nil {
			return err
		}
		// The app's transaction may hold these rows, and its rollback must leave no gap.
		here, err := t.asSeenHere()
		if err != nil {
			return err
		}
		return here.Advance(ctx, gapless...)
	}, nil
}

// noteAllKeys makes a new row start above every key. A condition that leaves out
// records for their document numbers does not free their keys.
func (s *survey) noteAllKeys(ctx context.Context) error {
	for _, h := range s.holders {
		_, _, listed, err := h.column()
		if err != nil {
			return err
		}
		if listed && h.field.plainInteger() && h.field.column.PrimaryKey {
			largest, err := h.largestAnywhere(ctx, h.target.inTransaction())
			if err != nil {
				return err
			}
			s.noteLargest(h.field, largest)
		}
	}
	return nil
}
