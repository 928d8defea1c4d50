package survey

import (
	"context"
	"errors"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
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
	rows, err := table.FindAll(ctx, names)
	if err != nil {
		return err
	}
	for _, s := range surveys {
		s.everyShard = true
		if err := s.setUp(ctx, table, rows); err != nil {
			return err
		}
	}
	if err := table.RequireRights(ctx); err != nil {
		warn(ctx, app, "%v", err)
	}
	if err := table.RequireKey(ctx); err != nil {
		warn(ctx, app, "%v", err)
	}
	return nil
}

func warn(ctx context.Context, app *appdb.App, format string, args ...any) {
	app.Shards()[0].Logger.Warn(ctx, format, args...)
}

func (s *survey) setUp(ctx context.Context, table *store.Table, rows map[string]seqrow.Row) error {
	if err := s.setUpCodes(ctx, table); err != nil {
		return err
	}
	for _, c := range s.columns {
		if err := s.checkColumn(ctx, table, c); err != nil {
			return err
		}
	}
	if row, exists := rows[s.sequence]; exists {
		return s.checkRow(ctx, table, row)
	}
	startErr := s.explainRefusal(s.start(ctx, table))
	if startErr == nil {
		return nil
	}
	row, err := table.Find(ctx, s.ownRow()) // a peer may have created it meanwhile
	if err != nil {
		return startErr
	}
	return s.checkRow(ctx, table, row)
}

// checkColumn refuses a column that cannot work.
func (s *survey) checkColumn(ctx context.Context, table *store.Table, c *column) error {
	if table.Dialect().Traits().HasIdentityColumns || c.hasTimeFloor() { // nothing else needs the catalog
		if _, err := c.describe(); err != nil {
			return err
		}
	}
	if !c.field.Tag.Gapless {
		return nil
	}
	if err := table.RequireRollback(ctx, s.sequence); err != nil {
		return err
	}
	return c.target.LearnForGapless(c.field)
}

// checkRow warns of what is wrong with a row that exists. It runs at each start of an app, so it asks little.
func (s *survey) checkRow(ctx context.Context, table *store.Table, row seqrow.Row) error {
	row, err := s.lifted(ctx, table, row)
	if err != nil {
		return err
	}
	s.warnIfShort(ctx, row)
	s.warnOfStep(ctx, table, row)
	if err := s.warnOfRivals(ctx, table); err != nil {
		return err
	}
	return s.warnIfBehind(ctx, table, row)
}

// explainRefusal turns what is wrong with the stored records into advice for a caller of Setup.
func (s *survey) explainRefusal(err error) error {
	var refusal *fault.TagError
	if !errors.As(err, &refusal) {
		return err
	}
	return fault.Sequence(fault.ErrNotFound, s.sequence, "has no row, and Setup cannot tell where its stored numbers stand (%s: %v); "+
		"stop other writers and call Sync, or else Define the row", refusal.Label, refusal.Cause)
}

// warnIfBehind warns of stored keys that the row has yet to give.
func (s *survey) warnIfBehind(ctx context.Context, table *store.Table, row seqrow.Row) error {
	for _, c := range s.columns {
		largest, err := c.largestKeyInSight(ctx)
		if err != nil {
			return err
		}
		if largest <= s.reservedBy(row) {
			continue
		}
		latest, err := table.Find(ctx, s.ownRow()) // a busy peer must not make it look behind
		if err != nil {
			return err
		}
		row.Value = max(row.Value, latest.Value)
		if largest > s.reservedBy(row) {
			warn(ctx, s.app, "seqplugin: sequence %q stands at %d, behind the keys stored in %s, so inserts will collide; "+
				"stop other writers and call Sync, or Advance it to the largest key", s.sequence, row.Value, c.field.Label)
			return nil
		}
	}
	return nil
}

// reservedBy returns the highest number that a row will not give.
func (s *survey) reservedBy(row seqrow.Row) int64 {
	reserved := max(row.Value, row.Floor())
	if s.app.Config.JavaInterop {
		reserved += row.Step
	}
	return reserved
}

// largestKeyInSight returns 0 unless the column is a rising key that the connection may read.
func (c *column) largestKeyInSight(ctx context.Context) (int64, error) {
	f := c.field
	if !f.IsPlainInteger() || !f.Column.PrimaryKey || f.Tag.Cycle {
		return 0, nil
	}
	if hides, err := c.hidesRecords(); hides || err != nil { // a policy may fail while no tenant is set
		return 0, err
	}
	largest, err := c.largestOrNone(ctx, c.target.Conn(), c.target.Table())
	if c.target.Dialect().Classify(err) == dialect.Denied {
		return 0, nil
	}
	return largest, err
}

// warnOfRivals warns of a second counter for a pertable field's records.
func (s *survey) warnOfRivals(ctx context.Context, table *store.Table) error {
	if !table.FindsRivals() {
		return nil
	}
	for _, c := range s.columns {
		if !c.field.Tag.PerTable {
			continue
		}
		if _, err := s.noteRivals(ctx, c); err != nil {
			return err
		}
	}
	err := table.RequireAlone(ctx, s.sequence, s.rivals)
	if errors.Is(err, fault.ErrInvalidSequence) {
		warn(ctx, s.app, "%v", err)
		return nil
	}
	return err
}

// warnOfStep warns of a row that lets processes cache more numbers than its tag says.
func (s *survey) warnOfStep(ctx context.Context, table *store.Table, row seqrow.Row) {
	for _, c := range s.columns {
		t := c.field.Tag
		if t.Step > 0 && row.Step > t.Step && !t.Gapless {
			warn(ctx, s.app, "seqplugin: sequence %q has step %d, though %s says step=%d, and a tag changes no row that exists; run %s",
				s.sequence, row.Step, c.field.Label, t.Step, table.SQLToLowerStep(s.sequence, t.Step))
			return
		}
	}
}

// warnIfShort warns of a row that ends before a format does.
func (s *survey) warnIfShort(ctx context.Context, row seqrow.Row) {
	for _, c := range s.columns {
		if s.printsMoreThan(c, row) {
			warn(ctx, s.app, "seqplugin: sequence %q ends at %d, though the format of %s prints more; raise its max with Extend",
				s.sequence, row.Max, c.field.Label)
			return
		}
	}
}

func (s *survey) printsMoreThan(c *column, row seqrow.Row) bool {
	t := c.field.Tag
	if (t.Series.Layout.Grows() || t.FormatFrom != "") && row.Max < seqrow.DefaultMax {
		return true
	}
	width, fixed := t.Series.Layout.Max()
	usable := min(width, s.limit(s.ownRow(), row.Code), seqrow.DefaultMax+1)
	return fixed && format.Digits(row.Max) < format.Digits(usable)
}
