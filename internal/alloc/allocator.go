// Package alloc keeps the counters of one process. It knows nothing of GORM.
//
// A row is a line of the sequence table: a sequence's own, or one derived from it
// for a scope or a period. A claim raises a row, and so wins a block of numbers.
// A counter is what this process has of one row: the blocks that it has yet to hand
// out (package counter), the row as last seen (store.Cursor), and its statistics.
// Counters are made on first use, and idle derived ones are forgotten again.
//
// Numbers leave in two ways. Cached numbers come from the counter's blocks, which
// are claimed on the claim pool, apart from any transaction of the app: see
// [Allocator.Next] and [Allocator.Take]. Gapless numbers, and all numbers that fill
// records on an engine that caches nothing, are claimed in the app's transaction,
// and the counter only keeps their statistics: see [Allocator.TakeIn].
//
// A [Use] is what a tag or a call says about a sequence, such as that it must not
// wrap. Uses add up to the rules by which a row is claimed, and last until Close.
// A [Draw] is the numbers that one statement takes from one row.
package alloc

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Config is what an Allocator needs from the options.
type Config struct {
	Counter     counter.Config
	Clock       func() time.Time // nil for the system's
	Location    *time.Location
	Observer    func(Event) // nil for none
	JavaInterop bool
	NoCycle     bool
}

// Allocator hands out the numbers of one sequence table. It is safe for concurrent use.
type Allocator struct {
	counters registry
	uses     uses
	config   Config
	calendar *format.Calendar
	table    atomic.Pointer[store.Table] // nil until Attach
	monitor  monitor
	life     context.Context // ends at Close, and every claim with it
	end      context.CancelFunc

	lastEvents sync.Once // so that a stuck observer delays only the first Close
}

// New returns an allocator that refuses every call until it is given its table with Attach.
func New(config Config) *Allocator {
	a := &Allocator{config: config, calendar: format.NewCalendar(config.Clock, config.Location)}
	a.life, a.end = context.WithCancel(context.Background())
	a.counters.init(a.newRowCounter)
	a.monitor.observer = config.Observer
	return a
}

// Attach gives the allocator its table, and a logger for warnings unless that is nil. Call it once.
func (a *Allocator) Attach(table *store.Table, logger Logger) {
	a.monitor.logger = logger
	a.table.Store(table)
}

// Attached returns the table, or nil before Attach.
func (a *Allocator) Attached() *store.Table { return a.table.Load() }

// Closed reports whether Close has been called.
func (a *Allocator) Closed() bool { return a.life.Err() != nil }

// Table returns the sequence table, or why the named row, if any, cannot be used now.
func (a *Allocator) Table(ctx context.Context, name string) (*store.Table, error) {
	if err := seqrow.CheckName(name); err != nil {
		return nil, err
	}
	table := a.Attached()
	switch {
	case a.Closed():
		return nil, fault.Closed(name)
	case ctx == nil:
		return nil, errors.New("seqplugin: the context is nil; pass one such as context.Background()")
	case table == nil:
		return nil, fault.Sequence(fault.ErrNoDatabase, cmp.Or(name, "*"),
			"was used too early; call db.Use with the plugin from New first")
	}
	return table, nil
}

// Advance moves a row forward so that value counts as used, and drops the numbers up to there.
func (a *Allocator) Advance(ctx context.Context, name string, value int64) error {
	table, err := a.Table(ctx, name)
	if err != nil {
		return err
	}
	if err := table.Advance(ctx, store.Mark{ID: seqrow.IDOf(name), Value: value}); err != nil {
		return err
	}
	a.DropUpTo(name, value)
	return nil
}

// Extend raises the max of a row and of those derived from it, if every known field can hold newMax.
func (a *Allocator) Extend(ctx context.Context, name string, newMax int64) error {
	table, err := a.Table(ctx, name)
	if err != nil {
		return err
	}
	id := seqrow.IDOf(name)
	row, err := table.Row(ctx, id)
	if err != nil || newMax <= row.Max {
		return err
	}
	derived := seqrow.ID{Base: id.Sequence()}
	for _, reached := range []seqrow.ID{id, derived} {
		limit, label := a.uses.of(reached).tightest(row.Code)
		if newMax > limit {
			return fault.Sequence(fault.ErrExhausted, name,
				"cannot go up to %d, since %s holds at most %d; widen that field, its format and its column first", newMax, label, limit)
		}
	}
	return table.Extend(ctx, row, id, newMax)
}

// DropUpTo drops the numbers of a row up to value from memory.
func (a *Allocator) DropUpTo(name string, value int64) {
	if c := a.counters.existing(name); c != nil {
		c.dropUpTo(value)
	}
}

// Close drops the numbers in memory, ends the claims under way, and closes the table.
// It gives the observer as long as the time-out to hear of the numbers that were handed out.
func (a *Allocator) Close() error {
	a.counters.close()
	a.end()
	defer a.lastEvents.Do(func() { a.monitor.events.await(a.config.Counter.Timeout) })
	if table := a.Attached(); table != nil {
		return table.Close()
	}
	return nil
}

// Held returns the next number of a row that is in memory, if there is one.
// With dated, it passes over those that may no longer be printed with today's date.
func (a *Allocator) Held(name string, dated bool) (int64, *counter.Origin, bool) {
	c := a.counters.existing(name)
	if c == nil {
		return 0, nil, false
	}
	today := a.calendar.Today()
	return c.cache.Peek(func(o *counter.Origin) bool { return !dated || !expired(o, today) })
}

// Foresee returns the first number that a claim on row would win now. It changes nothing.
func (a *Allocator) Foresee(ctx context.Context, table *store.Table, id seqrow.ID, row seqrow.Row) (int64, *counter.Origin, error) {
	n, err := table.Foresee(ctx, id, row, a.termsOf(id))
	return n, &counter.Origin{Code: row.Code, Max: row.Max}, err
}

// Claimed returns the highest number that this process has claimed from a row on the claim pool, or 0.
// A row that is made again must start no lower, or it would count as having gone back.
func (a *Allocator) Claimed(name string) int64 {
	if c := a.counters.existing(name); c != nil {
		return c.highest.Load()
	}
	return 0
}

// SetNext makes n the next number of a row, on the connection that table uses. A number that
// the row has passed is still allowed while this process has it in memory.
func (a *Allocator) SetNext(ctx context.Context, table *store.Table, id seqrow.ID, n int64) error {
	if err := a.requireSettable(id); err != nil {
		return err
	}
	feedsDerivedRows := id.Base == "" && len(a.uses.of(seqrow.ID{Base: id.Name}).fields) > 0
	held, _, _ := a.Held(id.Name, false)
	lowest, err := table.SetNext(ctx, id, n, feedsDerivedRows)
	passed := errors.Is(err, fault.ErrRegressed)
	switch {
	case passed && a.counters.get(id).holds(n):
	case passed && 0 < held && held < lowest:
		return fault.Sequence(fault.ErrRegressed, id.Name,
			"has passed %d; the lowest number that is allowed is %d in this process, which has it in memory, and %d in any", n, held, lowest)
	case err != nil:
		return err
	case held > n: // The row has wrapped or gone back since these numbers were claimed.
		a.counters.get(id).drop(everyOrigin)
	}
	a.DropUpTo(id.Name, n-1)
	return nil
}

// requireSettable refuses a row whose claims would pass over the number that was set.
func (a *Allocator) requireSettable(id seqrow.ID) error {
	if a.HasTimeFloor(id) {
		return fault.Sequence(fault.ErrInvalidSequence, id.Name,
			"has a time floor, so the clock decides its next number; move it with Advance, or drop the floor")
	}
	if a.config.JavaInterop && id.Base == "" {
		return fault.Sequence(fault.ErrInvalidSequence, id.Name,
			"skips a step at each claim under WithJavaInterop, so its next number cannot be set; move it with Advance")
	}
	return nil
}
