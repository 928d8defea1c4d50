package seqplugin

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Allocator hands out numbers from a sequence table. It is safe for concurrent
// use, and a process needs only one.
//
// A call that finds a number in memory returns it without looking at its
// context. Any other waits for a claim, until its context ends or the time set
// by [WithTimeout] is over.
type Allocator struct {
	core   *alloc.Allocator
	config config
	engine string // the name of the dialector of a plugin's first database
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
	pool := cmp.Or(a.config.pool, db)
	if pool == nil {
		return nil, errors.New("seqplugin: NewAllocator got nil; pass an open *sql.DB")
	}
	a.core.Attach(store.NewTable(a.config.storeConfig(a.config.dialect(), pool)), nil)
	return a, nil
}

// newAllocator returns an allocator with no table yet. Even with an error, it is safe to use.
func newAllocator(opts []Option) (*Allocator, error) {
	config, err := newConfig(opts)
	a := &Allocator{core: alloc.New(config.allocConfig()), config: config}
	if err != nil {
		return a, err
	}
	return a, a.core.Declare(config.timeFloors...)
}

// Next returns the next number of the named sequence.
func (a *Allocator) Next(ctx context.Context, name string) (int64, error) {
	n, _, err := a.core.Next(ctx, name)
	return n, err
}

const maxBatch = 1_000_000

// NextN returns n numbers, for n from 0 to 1,000,000. They are distinct but not
// always contiguous. If it fails, the numbers stay available to this process.
func (a *Allocator) NextN(ctx context.Context, name string, n int) ([]int64, error) {
	if n < 0 || n > maxBatch {
		return nil, fmt.Errorf("seqplugin: sequence %.100q cannot give %d numbers at once; ask for 0 to %d", name, n, maxBatch)
	}
	if n == 0 {
		_, err := a.core.Table(ctx, name)
		return nil, err
	}
	return a.core.NextN(ctx, name, n)
}

// NextString returns the next number in the standard format: today's date as
// yyyyMMdd, the row's code, and the number padded to as many digits as the
// row's max has.
func (a *Allocator) NextString(ctx context.Context, name string) (string, error) {
	return a.core.NextString(ctx, name, nil)
}

// NextStringWithCode is NextString with code in place of the row's code.
func (a *Allocator) NextStringWithCode(ctx context.Context, name, code string) (string, error) {
	return a.core.NextString(ctx, name, &code)
}

// Counter is a handle on one sequence for hot loops. It is safe for concurrent use.
type Counter counter.Cache

// Counter returns the handle of the named sequence, and keeps that sequence in
// memory until Close. An unknown name is reported by [Counter.Next].
func (a *Allocator) Counter(name string) *Counter {
	return (*Counter)(a.core.Keep(name))
}

// Next is [Allocator.Next] without the look-up of the name.
func (c *Counter) Next(ctx context.Context) (n int64, err error) {
	n, err = (*counter.Cache)(c).Inlined(ctx, counter.PastMark)
	return n, err
}

// Advance moves a sequence forward so that value counts as used, and this
// process issues only higher numbers. It never moves one back, and a value
// above the row's max is [ErrExhausted]. A derived row is created if need be.
//
// Other processes keep the blocks that they hold, so an import beside them
// should take its numbers from NextN.
func (a *Allocator) Advance(ctx context.Context, name string, value int64) error {
	return a.core.Advance(ctx, name, value)
}

// Close drops the numbers in memory, ends the claims under way, closes the pool
// if the library opened it, and waits for the observer to have had its events.
// Later calls return [ErrClosed]. Close may be called more than once.
func (a *Allocator) Close() error {
	return a.core.Close()
}
