package seqplugin

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/store"
)

// maxSafeInteger is the largest integer that JavaScript reads exactly.
const maxSafeInteger = 1<<53 - 1

// Setup is the one start-up call, and is safe from many processes at once. It
// checks the models' tags, creates the sequence table if it is missing, and
// creates the missing rows. It never alters a table or changes a row, and it
// does not migrate the models.
//
// A new row starts above the integers already stored in its fields. Its max is
// what those fields and any {seq:N} can hold, and at most 2^53-1. Where Setup
// cannot tell where numbering stands, it returns an error that asks for Define.
// An existing row that is behind its stored keys gets a warning in GORM's log.
func (p *Plugin) Setup(ctx context.Context, models ...any) error {
	table, err := p.tableFor("")
	if err != nil {
		return err
	}
	p.mu.Lock()
	s := setup{plugin: p, table: table, shards: slices.Clone(p.shards)}
	p.mu.Unlock()

	var names []string
	fed := map[string][]*field{}
	for _, model := range models {
		plan, err := p.parse(s.shards[0], model)
		if err != nil {
			return err
		}
		for _, f := range plan.fields {
			if fed[f.sequence] == nil {
				names = append(names, f.sequence)
			}
			fed[f.sequence] = append(fed[f.sequence], f)
		}
	}
	if err := table.Create(ctx); err != nil {
		return err
	}
	for _, name := range names {
		if err := s.ensure(ctx, name, fed[name]); err != nil {
			return err
		}
	}
	return nil
}

type setup struct {
	plugin *Plugin
	table  *store.Table
	shards []*gorm.DB
}

func (s setup) ensure(ctx context.Context, name string, fields []*field) error {
	_, exists, err := s.table.Find(ctx, name)
	if err != nil {
		return err
	}
	if exists {
		return s.warnIfBehind(ctx, name, fields)
	}
	seq, err := s.newSequence(ctx, name, fields)
	if err != nil {
		// Another process may have created the row and stored numbers since.
		if _, exists, _ := s.table.Find(ctx, name); exists {
			return nil
		}
		return err
	}
	return s.plugin.Define(ctx, seq)
}

func (s setup) newSequence(ctx context.Context, name string, fields []*field) (Sequence, error) {
	seq := Sequence{Name: name}
	most, err := s.table.Capacity(ctx)
	if err != nil {
		return seq, err
	}
	var hasWidth, hasOtherText bool
	for _, f := range fields {
		held, err := s.survey(ctx, f)
		if err != nil {
			return seq, err
		}
		if held.Used && (f.text || f.derived()) {
			return seq, fault.Sequence(ErrNotFound, name,
				"has no row, and %s already holds numbers; create the row with Define, and give it or its derived rows the last number used", f.label)
		}
		seq.Value, most = max(seq.Value, held.Largest), min(most, f.limit, held.Capacity)
		_, fixed := f.layout.Max()
		hasWidth, hasOtherText = hasWidth || fixed, hasOtherText || f.text && !fixed
	}
	switch {
	case seq.Value > most:
		return seq, fault.Sequence(ErrExhausted, name, "would start at %d, but one of its columns or formats ends at %d; widen it, or give it another sequence", seq.Value, most)
	case hasWidth:
		seq.Max = most
	case hasOtherText && seq.Value < store.DefaultMax: // max sets the width of a standard string
		seq.Max = min(most, store.DefaultMax)
	case seq.Value < maxSafeInteger:
		seq.Max = min(most, maxSafeInteger)
	default:
		seq.Max = most
	}
	return seq, nil
}

func (s setup) warnIfBehind(ctx context.Context, name string, fields []*field) error {
	for _, f := range fields {
		if !f.column.PrimaryKey || f.text || f.derived() || f.cycle {
			continue
		}
		// The keys are read first, so that a busy peer cannot make the row look behind.
		held, err := s.survey(ctx, f)
		if err != nil {
			return err
		}
		row, _, err := s.table.Find(ctx, name)
		if err != nil {
			return err
		}
		if s.plugin.config.javaInterop {
			held.Largest -= row.Step
		}
		if held.Used && held.Largest > max(row.Value, row.Min-1) {
			s.shards[0].Logger.Warn(ctx, "seqplugin: sequence %q stands at %d, behind the keys stored in %s, so inserts will collide; Advance it to the largest key", name, row.Value, f.label)
		}
	}
	return nil
}

// survey looks at a field's column on every shard.
func (s setup) survey(ctx context.Context, f *field) (store.Survey, error) {
	all := store.Survey{Capacity: math.MaxInt64}
	for _, shard := range s.shards {
		// The logger would report a table that is not migrated yet as an error.
		db := shard.Session(&gorm.Session{NewDB: true, Context: ctx, Logger: logger.Discard})
		model := store.Model{DB: db.Model(reflect.New(f.column.Schema.ModelType).Interface()), SQLite: s.table.SQLite()}
		held, err := model.Survey(f.column, !f.text)
		if err != nil {
			return all, fmt.Errorf("seqplugin: %s: reading the stored numbers: %w; check the database and try again", f.label, err)
		}
		all.Used, all.Largest = all.Used || held.Used, max(all.Largest, held.Largest)
		if held.Capacity > 0 && !f.text {
			all.Capacity = min(all.Capacity, held.Capacity)
		}
	}
	return all, nil
}
