package survey

import (
	"cmp"
	"context"
	"errors"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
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
	for _, s := range surveys {
		s.everyShard = true
		if err := s.setUp(ctx, table); err != nil {
			return err
		}
	}
	if err := table.RequireKey(ctx); err != nil {
		warn(ctx, app, "%v", err)
	}
	return nil
}

func warn(ctx context.Context, app *appdb.App, format string, args ...any) {
	app.Shards()[0].Logger.Warn(ctx, format, args...)
}

func (s *survey) setUp(ctx context.Context, table *store.Table) error {
	if err := s.setUpCodes(ctx, table); err != nil {
		return err
	}
	_, err := table.Find(ctx, s.ownRow())
	exists := err == nil
	if !exists && !table.IsMissing(err) {
		return err
	}
	for _, c := range s.columns {
		if err := s.checkColumn(ctx, table, c, exists); err != nil {
			return err
		}
	}
	var startErr error
	if !exists {
		startErr = s.explainRefusal(s.start(ctx, table))
		if startErr == nil {
			return nil
		}
	}
	// The row is read last: a busy peer may have created it, and must not make it look behind.
	row, err := table.Find(ctx, s.ownRow())
	if err != nil {
		return cmp.Or(startErr, err)
	}
	row, err = s.lifted(ctx, table, row)
	if err != nil {
		return err
	}
	s.warnIfBehind(ctx, row)
	s.warnIfShort(ctx, row)
	return nil
}

// checkColumn refuses a column that cannot work. If the row exists, it notes the largest key.
func (s *survey) checkColumn(ctx context.Context, table *store.Table, c *column, rowExists bool) error {
	described, err := c.describe()
	if err != nil {
		return err
	}
	f := c.field
	if f.Tag.Gapless {
		if err := table.RequireRollback(ctx, s.sequence); err != nil {
			return err
		}
	}
	isRisingKey := f.IsPlainInteger() && f.Column.PrimaryKey && !f.Tag.Cycle
	if !rowExists || !described.listed || !isRisingKey {
		return nil
	}
	largest, err := c.largestOrNone(ctx, c.target.Conn(), described.table.Name)
	s.noteUsed(f, largest)
	return err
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
func (s *survey) warnIfBehind(ctx context.Context, row store.Row) {
	found := s.findings[s.sequence]
	if found == nil || !found.field.IsPlainInteger() {
		return
	}
	reserved := max(row.Value, row.Floor())
	if s.app.Config.JavaInterop {
		reserved += row.Step
	}
	if found.highest > reserved {
		warn(ctx, s.app, "seqplugin: sequence %q stands at %d, behind the keys stored in %s, so inserts will collide; "+
			"stop other writers and call Sync, or Advance it to the largest key", s.sequence, row.Value, found.field.Label)
	}
}

// warnIfShort warns of a row that ends before a format does.
func (s *survey) warnIfShort(ctx context.Context, row store.Row) {
	for _, c := range s.columns {
		if s.printsMoreThan(c, row) {
			warn(ctx, s.app, "seqplugin: sequence %q ends at %d, though the format of %s prints more; raise its max with Extend",
				s.sequence, row.Max, c.field.Label)
			return
		}
	}
}

func (s *survey) printsMoreThan(c *column, row store.Row) bool {
	t := c.field.Tag
	if (t.Series.Layout.Grows() || t.FormatFrom != "") && row.Max < store.DefaultMax {
		return true
	}
	width, fixed := t.Series.Layout.Max()
	usable := min(width, s.limit(s.ownRow(), row.Code), store.DefaultMax+1)
	return fixed && format.Digits(row.Max) < format.Digits(usable)
}
