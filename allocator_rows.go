package seqplugin

import (
	"cmp"
	"context"
	"strings"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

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
