package seqplugin

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Allocator hands out numbers from a sequence table. It is safe for concurrent
// use, and a process needs only one.
//
// A call that finds a number in memory returns it without looking at its
// context. Any other waits for a claim, until its context ends or the time set
// by [WithTimeout] is over.
type Allocator struct {
	counters registry
	uses     uses
	config   config
	calendar *format.Calendar
	table    atomic.Pointer[store.Table] // nil until a plugin is given its database
	engine   string                      // the name of that database's dialector
	monitor  monitor
	life     context.Context // ends at Close, and every claim with it
	end      context.CancelFunc
}

// NewAllocator returns an allocator for a program without GORM. It expects MySQL
// unless it is given [WithPostgres]. Claims run on db, which must have autocommit
// on. If db is bounded and numbers are taken inside its transactions, pass a small
// pool of its own instead.
func NewAllocator(db *sql.DB, opts ...Option) (*Allocator, error) {
	a, err := newAllocator(opts)
	if err != nil {
		return nil, err
	}
	if db = cmp.Or(a.config.pool, db); db == nil {
		return nil, errors.New("seqplugin: NewAllocator got nil; pass an open *sql.DB")
	}
	a.table.Store(store.NewTable(a.config.storeConfig(a.config.dialect(), db)))
	return a, nil
}

func newAllocator(opts []Option) (*Allocator, error) {
	config, err := newConfig(opts)
	a := &Allocator{config: config, calendar: format.NewCalendar(config.clock, config.location)}
	a.life, a.end = context.WithCancel(context.Background())
	a.counters.init(a.newRowCounter)
	a.monitor.observer = config.observer
	return a, err
}

// tableFor returns the table, or why the named row, if any, cannot be used now.
func (a *Allocator) tableFor(ctx context.Context, name string) (*store.Table, error) {
	if err := store.CheckName(name); err != nil {
		return nil, err
	}
	switch table := a.table.Load(); {
	case a.life.Err() != nil:
		return nil, fault.Closed(name)
	case ctx == nil:
		return nil, errors.New("seqplugin: the context is nil; pass one such as context.Background()")
	case table == nil:
		return nil, fault.Sequence(fault.ErrNoDatabase, cmp.Or(name, "*"), "was used too early; call db.Use with the plugin first")
	default:
		return table, nil
	}
}

// Next returns the next number of the named sequence.
func (a *Allocator) Next(ctx context.Context, name string) (int64, error) {
	n, _, err := a.next(ctx, name)
	return n, err
}

func (a *Allocator) next(ctx context.Context, name string) (int64, *counter.Origin, error) {
	for {
		n, origin, err := a.counters.named(name).counter.Next(ctx)
		if err == nil || !errors.Is(err, errForgotten) {
			return n, origin, err
		}
	}
}

func (a *Allocator) take(ctx context.Context, id store.ID, n int64) ([]counter.Block, error) {
	for {
		blocks, err := a.counters.get(id).counter.Take(ctx, n)
		if !errors.Is(err, errForgotten) {
			return blocks, err
		}
	}
}

const maxBatch = 1_000_000

// NextN returns n numbers, for n from 0 to 1,000,000. They are distinct but not
// always contiguous. If it fails, the numbers stay available to this process.
func (a *Allocator) NextN(ctx context.Context, name string, n int) ([]int64, error) {
	if n < 0 || n > maxBatch {
		return nil, fmt.Errorf("seqplugin: sequence %.100q cannot give %d numbers at once; ask for 0 to %d", name, n, maxBatch)
	}
	if n == 0 {
		_, err := a.tableFor(ctx, name)
		return nil, err
	}
	blocks, err := a.take(ctx, a.counters.named(name).cursor.ID, int64(n))
	if err != nil {
		return nil, err
	}
	numbers := make([]int64, 0, n)
	for _, b := range blocks {
		for i := range b.Len() {
			numbers = append(numbers, b.First+i)
		}
	}
	return numbers, nil
}

// NextString returns the next number in the standard format: today's date as
// yyyyMMdd, the row's code, and the number padded to as many digits as the
// row's max has.
func (a *Allocator) NextString(ctx context.Context, name string) (string, error) {
	return a.nextString(ctx, name, nil)
}

// NextStringWithCode is NextString with code in place of the row's code.
func (a *Allocator) NextStringWithCode(ctx context.Context, name, code string) (string, error) {
	return a.nextString(ctx, name, &code)
}

// datedAttempts bounds the search for a block that may be printed with today's
// date. Two are enough unless the clock jumps back and forth.
const datedAttempts = 5

func errUnsteadyClock(name string) error {
	return fmt.Errorf("seqplugin: sequence %q: the date keeps going back between claims; check the clock", name)
}

func (a *Allocator) nextString(ctx context.Context, name string, code *string) (string, error) {
	for range datedAttempts {
		today := a.calendar.Today()
		n, origin, err := a.next(ctx, name)
		if err != nil {
			return "", err
		}
		if origin.LastDay >= int32(today) {
			return format.Standard(today, *cmp.Or(code, &origin.Code), n, format.Digits(origin.Max)), nil
		}
		a.counters.named(name).dropOlderThan(today)
	}
	return "", errUnsteadyClock(name)
}

// Counter is a handle on one sequence for hot loops. It is safe for concurrent use.
type Counter struct {
	counter counter.Cache
}

// Counter returns the handle of the named sequence, and keeps that sequence in
// memory until Close. An unknown name is reported by [Counter.Next].
func (a *Allocator) Counter(name string) *Counter {
	return &a.counters.keep(store.IDOf(name)).Counter
}

// Next is [Allocator.Next] without the look-up of the name.
func (c *Counter) Next(ctx context.Context) (n int64, err error) {
	n, err = c.counter.Inlined(ctx, counter.PastMark)
	return n, err
}

// Advance moves a sequence forward so that value counts as used, and this
// process issues only higher numbers. It never moves one back, and a value
// above the row's max is [ErrExhausted]. A derived row is created if need be.
//
// Other processes keep the blocks that they hold, so an import beside them
// should take its numbers from NextN.
func (a *Allocator) Advance(ctx context.Context, name string, value int64) error {
	table, err := a.tableFor(ctx, name)
	if err != nil {
		return err
	}
	if err := table.Advance(ctx, store.Mark{ID: store.IDOf(name), Value: value}); err != nil {
		return err
	}
	a.dropUpTo(name, value)
	return nil
}

func (a *Allocator) dropUpTo(name string, value int64) {
	if c := a.counters.existing(name); c != nil {
		c.dropUpTo(value)
	}
}

// Close drops the numbers in memory, ends the claims under way, and closes the
// pool if the library opened it. Later calls return [ErrClosed]. Close may be
// called more than once.
func (a *Allocator) Close() error {
	a.counters.close()
	a.end()
	if table := a.table.Load(); table != nil {
		return table.Close()
	}
	return nil
}
