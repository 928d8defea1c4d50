package seqplugin

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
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
	table := a.config.store
	if table.Pool = cmp.Or(table.Pool, db); table.Pool == nil {
		return nil, errors.New("seqplugin: NewAllocator got nil; pass an open *sql.DB")
	}
	a.core.Attach(store.NewTable(table), nil)
	return a, nil
}

// newAllocator returns an allocator with no table yet. Even with an error, it is safe to use.
func newAllocator(opts []Option) (*Allocator, error) {
	config, err := newConfig(opts)
	a := &Allocator{core: alloc.New(config.alloc), config: config}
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

// CreateTable creates the sequence table if it is missing, with no rows. It is
// safe from many processes at once, and needs no DDL rights if the table exists.
func (a *Allocator) CreateTable(ctx context.Context) error {
	table, err := a.core.Table(ctx, "")
	if err != nil {
		return err
	}
	return table.Create(ctx)
}

// Define inserts the rows that are missing and never changes one that exists.
// Zero fields take the standard table's defaults, except that a default step is
// at most a hundredth of the range, and that a row with neither Max nor Code ends
// at 2^53-1, or where the table's columns do, and does not wrap.
func (a *Allocator) Define(ctx context.Context, seqs ...Sequence) error {
	rows := make([]seqrow.Row, len(seqs))
	for i, seq := range seqs {
		rows[i] = seq.withDefaults()
		if err := checkDefinition(rows[i]); err != nil {
			return err
		}
	}
	for i, row := range rows {
		table, err := a.core.Table(ctx, row.Name)
		if err != nil {
			return err
		}
		if seqs[i].Max == 0 && seqs[i].Code == "" {
			capacity, err := table.Capacity(ctx)
			if err != nil {
				return err
			}
			row.Max = min(row.Max, capacity)
		}
		if err := table.Define(ctx, row); err != nil {
			return err
		}
	}
	return nil
}

func (s Sequence) withDefaults() seqrow.Row {
	row := seqrow.Row{
		Name: s.Name, Code: cmp.Or(s.Code, seqrow.DefaultCode),
		Value: s.Value, Min: s.Min, Max: cmp.Or(s.Max, seqrow.DefaultMax),
	}
	if s.Max == 0 && s.Code == "" { // no string of a fixed length is printed from it
		row.Max = seqrow.MaxSafe
	}
	defaultStep := max(min(seqrow.DefaultStep, row.Span()/100), 1)
	row.Step = cmp.Or(int64(s.Step), defaultStep)
	return row
}

func checkDefinition(row seqrow.Row) error {
	if err := seqrow.CheckName(row.Name); err != nil {
		return err
	}
	if row.Name == "" || row.Name != strings.TrimSpace(row.Name) {
		return fault.Sequence(ErrInvalidSequence, row.Name, "has no usable name; give it one with no spaces around it")
	}
	if row.Max > 0 && row.Value > row.Max {
		return fault.Sequence(ErrInvalidSequence, row.Name, "has value %d above its max of %d; raise Max", row.Value, row.Max)
	}
	return row.Validate()
}

// Extend raises the max of a row, and first of the rows derived from it that share
// its old max. It never lowers one. A max that a field known to this process could
// not hold or print is [ErrExhausted], so widen the field and its format first.
//
// A counter that does not wrap, and whose max is all nines, needs no Extend when its
// {seq:N} is widened. On PostgreSQL Extend misses a derived row whose first record
// is not committed yet; if that row runs out, extend it by its own name.
func (a *Allocator) Extend(ctx context.Context, name string, newMax int64) error {
	return a.core.Extend(ctx, name, newMax)
}

// List returns every row of the table in name order, derived rows included.
func (a *Allocator) List(ctx context.Context) ([]Sequence, error) {
	table, err := a.core.Table(ctx, "")
	if err != nil {
		return nil, err
	}
	rows, err := table.List(ctx)
	if err != nil {
		return nil, err
	}
	seqs := make([]Sequence, len(rows))
	for i, r := range rows {
		seqs[i] = Sequence{Name: r.Name, Code: r.Code, Value: r.Value, Min: r.Min, Max: r.Max, Step: int(r.Step)}
	}
	return seqs, nil
}
