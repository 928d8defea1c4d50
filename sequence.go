package seqplugin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
)

// sequence joins one row's counter to the table. It is that counter's Source.
type sequence struct {
	Counter
	allocator *Allocator
	cursor    store.Cursor // only its ID may be read outside Claim
	noWrap    atomic.Bool
	tally     tally
	idleness  idleness // guarded by the registry's mutex
}

func newSequence(a *Allocator, id store.ID) *sequence {
	s := &sequence{allocator: a, cursor: store.Cursor{ID: id}}
	s.noWrap.Store(a.config.noCycle || id.Base != "")
	s.counter.Init(id.Name, s, &a.config.counter)
	return s
}

// Claim claims a block on the separate session.
func (s *sequence) Claim(demand counter.Demand) (counter.Block, error) {
	a, name := s.allocator, s.cursor.Name
	table, err := a.tableFor(name)
	if err != nil {
		return counter.None, err
	}
	if a.sequences.isGapless(s.cursor.ID) {
		return counter.None, fault.Sequence(ErrInvalidTag, name, "feeds a gapless field, so only Create and Assign may take its numbers; use another sequence")
	}
	req := store.Request{Need: demand.Total, Least: demand.Oldest, Batch: demand.OldestAsked, Want: demand.Forecast, Wrap: !s.noWrap.Load()}
	lastDay := format.Day(math.MaxInt32)
	if req.Wrap {
		// An idle process could hold this block through a whole pass, and then
		// print a string that another process has printed that day.
		lastDay = a.calendar.Today()
	}

	start := time.Now()
	b, err := table.Claim(a.life, &s.cursor, req)
	s.record(b, err, time.Since(start), demand.Total == 0)
	if errors.Is(err, ErrRegressed) {
		s.drop(func(*counter.Origin) bool { return true }) // the row no longer reserves them
	}
	if err != nil {
		return counter.None, err
	}
	block := blockOf(b)
	block.LastDay = int32(lastDay)
	// A prefetch must not begin the next pass while this one is still being used.
	block.Prefetch = b.Row.Step > 1 && !table.SQLite() && b.Remaining > 0
	return block, nil
}

// claimIn takes exactly n numbers on the caller's transaction and caches nothing.
func (s *sequence) claimIn(ctx context.Context, table *store.Table, tx store.Conn, n int64) ([]counter.Block, error) {
	var blocks []counter.Block
	for missing := n; missing > 0; {
		start := time.Now()
		b, err := table.ClaimIn(ctx, tx, s.cursor.ID, store.Request{Need: missing, Least: missing, Batch: n, Wrap: !s.noWrap.Load()})
		s.record(b, err, time.Since(start), false)
		if err != nil {
			return nil, err
		}
		block := blockOf(b)
		if block.Overlaps(blocks) {
			return nil, fault.BatchRepeats(s.cursor.Name, n)
		}
		blocks = append(blocks, block)
		missing -= block.Len()
	}
	return blocks, nil
}

func blockOf(b store.Block) counter.Block {
	origin := &counter.Origin{Code: b.Row.Code, Max: b.Row.Max, Repeat: b.Repeat}
	return counter.Block{First: b.First, Last: b.Last, Origin: origin}
}

// stopWrapping is for good. It drops what an earlier wrap brought.
func (s *sequence) stopWrapping() {
	if !s.noWrap.Swap(true) {
		s.drop(func(o *counter.Origin) bool { return o.Repeat })
	}
}

func (s *sequence) dropOlderThan(today format.Day) {
	s.drop(func(o *counter.Origin) bool { return o.LastDay < int32(today) })
}

func (s *sequence) drop(unwanted func(*counter.Origin) bool) {
	s.counter.Trim(func(b counter.Block) counter.Block {
		if unwanted(b.Origin) {
			return counter.None
		}
		return b
	})
}

// datedAttempts bounds the search for a block that may be printed with today's
// date. Two are enough unless the clock jumps back and forth.
const datedAttempts = 5

func errUnsteadyClock(name string) error {
	return fmt.Errorf("seqplugin: sequence %q: the date keeps going back between claims; check the clock", name)
}

// takeDated takes n numbers that may be printed with today's date.
func (a *Allocator) takeDated(ctx context.Context, id store.ID, n int64) ([]counter.Block, error) {
	for range datedAttempts {
		today := a.calendar.Today()
		blocks, err := a.take(ctx, id, n)
		if !slices.ContainsFunc(blocks, func(b counter.Block) bool { return b.LastDay < int32(today) }) {
			return blocks, err
		}
		a.sequences.get(id).dropOlderThan(today)
	}
	return nil, errUnsteadyClock(id.Name)
}
