package gormfill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Setup checks the models' tags, and creates the table and the rows that are missing.
func (f *Filler) Setup(ctx context.Context, models []any) error {
	table, err := f.numbers.Table(ctx, "")
	if err != nil {
		return err
	}
	shards := f.allShards()
	warn := func(format string, args ...any) { shards[0].Logger.Warn(ctx, format, args...) }
	quiet := make([]*gorm.DB, len(shards))
	for i, shard := range shards {
		quiet[i] = shard.Session(&gorm.Session{NewDB: true, Context: ctx, SkipHooks: true, Logger: logger.Discard})
	}
	surveys, err := f.newSurveys(quiet, models)
	if err != nil {
		return err
	}
	if err := table.Create(ctx); err != nil {
		return err
	}
	for _, s := range surveys {
		if err := f.setUp(ctx, table, s, warn); err != nil {
			return err
		}
	}
	if err := table.RequireKey(ctx); err != nil {
		warn("%v", err)
	}
	return nil
}

func (f *Filler) setUp(ctx context.Context, table *store.Table, s *survey, warn func(string, ...any)) error {
	id := store.ID{Name: s.name}
	_, err := table.Find(ctx, id)
	exists := err == nil
	if !exists && !table.IsMissing(err) {
		return err
	}
	var stored []holder // those whose column exists
	for _, h := range s.holders {
		described, _, hasColumn, err := h.column()
		if err == nil && h.field.tag.Gapless {
			err = table.RequireRollback(ctx, s.name)
		}
		if err != nil {
			return err
		}
		if !hasColumn {
			continue
		}
		if stored = append(stored, h); h.field.plainInteger() && (!exists || h.field.column.PrimaryKey && !h.field.tag.Cycle) {
			largest, err := h.largest(ctx, h.target.conn(), described.Name, true)
			if err != nil {
				return err
			}
			s.noteLargest(h.field, largest)
		}
	}
	if !exists {
		if err = s.createFromRecords(ctx, table, stored); err == nil {
			return nil
		}
	}
	// The row is read last: a busy peer may have created it, and must not make it look behind.
	row, findErr := table.Find(ctx, id)
	if findErr != nil {
		return cmp.Or(err, findErr)
	}
	f.warnAbout(s, row, warn)
	return nil
}

func (s *survey) createFromRecords(ctx context.Context, table *store.Table, stored []holder) error {
	if err := s.readRows(ctx, table); err != nil {
		return err
	}
	err := readRecords([]*survey{s}, func(h holder) bool {
		return !h.field.plainInteger() && slices.ContainsFunc(stored, func(other holder) bool { return other.field == h.field && other.db == h.db })
	}, nil)
	for _, t := range s.sorted() {
		if input := t.field.unstoredInput(); input != nil && (t.count > 0 || len(t.unreadable) > 0) {
			err = fault.Tag(t.field.label, fmt.Errorf("its counter depends on %s, which is not stored", input.name))
		}
	}
	if err == nil {
		err = s.refuseUnreadable()
	}
	if errors.Is(err, fault.ErrInvalidTag) {
		cause := strings.TrimPrefix(err.Error(), fault.ErrInvalidTag.Error()+": ")
		return fault.Sequence(fault.ErrNotFound, s.name, "has no row, and Setup cannot tell where its stored numbers stand (%s); "+
			"stop other writers and call Sync, or else Define the row", cause)
	}
	if err != nil {
		return err
	}
	row, err := s.newRow(ctx, table)
	if err != nil {
		return err
	}
	return s.create(ctx, table, row)
}

// unstoredInput returns something outside the table that tells a stored number's counter.
func (f *field) unstoredInput() *source {
	for _, s := range f.inputs.all {
		printsItsDate := f.tag.Text && (s == f.inputs.date || s == f.inputs.zone)
		if !s.stored() && !printsItsDate {
			return s
		}
	}
	return nil
}

func (f *Filler) warnAbout(s *survey, row store.Row, warn func(string, ...any)) {
	if t := s.tallies[s.name]; t != nil && t.field.plainInteger() {
		reserved := max(row.Value, row.Floor())
		if f.config.JavaInterop {
			reserved += row.Step
		}
		if t.highest > reserved {
			warn("seqplugin: sequence %q stands at %d, behind the keys stored in %s, so inserts will collide; stop other writers and call Sync, or Advance it to the largest key", s.name, row.Value, t.field.label)
		}
	}
	for _, h := range s.holders {
		layout := h.field.tag.Series.Layout
		width, fixed := layout.Max()
		if fixed && format.Digits(row.Max) < format.Digits(min(width, s.limit(store.ID{Name: s.name}, row.Code), store.DefaultMax+1)) ||
			(layout.Grows() || h.field.tag.FormatFrom != "") && row.Max < store.DefaultMax {
			warn("seqplugin: sequence %q ends at %d, though the format of %s prints more; raise its max with Extend", s.name, row.Max, h.field.label)
			return
		}
	}
}
