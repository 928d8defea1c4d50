package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Setup checks the models' tags, and creates the table and the rows that are missing.
func Setup(ctx context.Context, app *appdb.App, models []any) error {
	table, err := app.Allocator.Table(ctx, "")
	if err != nil {
		return err
	}
	var shards []*gorm.DB
	for _, shard := range app.Shards() {
		shards = append(shards, shard.Session(&gorm.Session{NewDB: true, Context: ctx, SkipHooks: true, Logger: logger.Discard}))
	}
	surveys, err := newSurveys(app, shards, models)
	if err != nil {
		return err
	}
	if err := table.Create(ctx); err != nil {
		return err
	}
	names := make([]string, len(surveys))
	for i, s := range surveys {
		names[i] = s.sequence
	}
	rows, err := table.Rows(ctx, names)
	if err != nil {
		return err
	}
	for _, s := range surveys {
		s.table, s.inSetup = table, true
		if err := s.setUp(rows); err != nil {
			return err
		}
	}
	if err := errors.Join(table.RequireRights(ctx), table.RequireKey(ctx)); err != nil {
		app.Shards()[0].Logger.Warn(ctx, "%v", err)
	}
	return nil
}

// setUp starts the sequence unless it is among rows, and otherwise checks it.
func (s *survey) setUp(rows map[string]seqrow.Row) error {
	if err := s.checkSecret(false); err != nil {
		return err
	}
	row, exists := rows[s.sequence]
	if err := s.eachColumn(func(c *column) error { return cmp.Or(c.requireUsable(), c.checkUniqueIndex(!exists)) }); err != nil {
		return err
	}
	if exists {
		return s.checkRow(row)
	}
	startErr := s.start()
	if startErr == nil {
		return nil
	}
	if row, err := s.table.Row(s.context(), s.ownRow()); err == nil { // Another process has started it meanwhile.
		return s.checkRow(row)
	}
	var refusal *fault.TagError
	if !errors.As(startErr, &refusal) {
		return startErr
	}
	return fault.Sequence(fault.ErrNotFound, s.sequence, "has no row, and Setup cannot tell where its stored numbers stand (%s: %v); "+
		"stop other writers and call Sync, or else Define the row", refusal.Label, refusal.Cause)
}

// requireUsable refuses a column that cannot work.
func (c *column) requireUsable() error {
	f := c.field
	if c.target.Dialect().Traits().HasIdentityColumns || c.hasTimeFloor() { // No other column can fail the inspection.
		if _, err := c.inspect(); err != nil {
			return err
		}
	}
	if err := RequireCase(c.target, f); err != nil && !c.isAbsent(err) {
		return err
	}
	if !f.Tag.Gapless {
		return nil
	}
	if err := c.survey.table.RequireRollback(c.target.Context(), f.Sequence); err != nil {
		return err
	}
	return c.target.LearnForGapless(f)
}

// checkRow checks a sequence that is in use. It runs at each start of an app, so it asks little.
func (s *survey) checkRow(row seqrow.Row) error {
	if err := s.bindSecret(); err != nil {
		return err
	}
	if slices.ContainsFunc(s.columns, (*column).hasTimeFloor) {
		next, err := s.table.Foresee(s.context(), s.ownRow(), row, store.Terms{TimeFloor: true})
		if err != nil { // The row cannot hold the clock's numbers.
			return err
		}
		if s.app.Allocator.HasTimeFloor(s.ownRow()) { // Otherwise only the derived rows follow the clock.
			row.Value = next - 1
		}
	}
	for _, c := range s.columns {
		t := c.field.Tag
		if t.Step > 0 && row.Step > t.Step && !t.Gapless {
			s.warn("has step %d, though %s says step=%d, and a tag changes the step of no row that exists; run %s",
				row.Step, c.field.Label, t.Step, s.table.SQLToLowerStep(s.sequence, t.Step))
		}
		if err := cmp.Or(c.requireOneSequenceTable(false), c.warnIfBehind(row)); err != nil {
			return err
		}
	}
	return s.followChangedTag(row)
}

// warnIfBehind warns of stored keys that the row has yet to give. A cached key
// learns of them only when an insert fails.
func (c *column) warnIfBehind(row seqrow.Row) error {
	f, s := c.field, c.survey
	if !f.IsPlainInteger() || !f.Column.PrimaryKey || f.Tag.Cycle {
		return nil
	}
	if restricted, err := c.rowSecurityApplies(); restricted || err != nil { // A policy may fail while no tenant is set.
		return err
	}
	largest, err := c.largest(s.context(), c.target.Conn(), c.target.Table())
	if c.isAbsent(err) || c.target.Dialect().Classify(err) == dialect.Denied {
		return nil
	}
	if s.app.Config.JavaInterop { // Each claim skips a step.
		largest -= row.Step
	}
	if err != nil || largest <= max(row.Value, row.Floor()) {
		return err
	}
	latest, err := s.table.Row(s.context(), s.ownRow()) // Another process may have taken that key since row was read.
	if err == nil && largest > latest.Value {
		s.warn("stands at %d, behind the keys stored in %s, so inserts will collide; "+
			"stop other writers and call Sync, or Advance it to the largest key", latest.Value, f.Label)
	}
	return err
}
