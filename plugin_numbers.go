package seqplugin

import "context"

// The methods that a Plugin shares with an Allocator have value receivers, because
// the released API has them in the method set of Plugin as well as of *Plugin.

// Next returns the next number of the named sequence. See [Allocator.Next].
func (p Plugin) Next(ctx context.Context, name string) (int64, error) {
	return p.made().allocator.Next(ctx, name)
}

// NextN returns n distinct numbers. See [Allocator.NextN].
func (p Plugin) NextN(ctx context.Context, name string, n int) ([]int64, error) {
	return p.made().allocator.NextN(ctx, name, n)
}

// NextString returns the next number in the standard format. See [Allocator.NextString].
func (p Plugin) NextString(ctx context.Context, name string) (string, error) {
	return p.made().allocator.NextString(ctx, name)
}

// NextStringWithCode is NextString with code in place of the row's code.
func (p Plugin) NextStringWithCode(ctx context.Context, name, code string) (string, error) {
	return p.made().allocator.NextStringWithCode(ctx, name, code)
}

// Counter returns a handle on one sequence for hot loops. See [Allocator.Counter].
func (p Plugin) Counter(name string) *Counter { return p.made().allocator.Counter(name) }

// CreateTable creates the sequence table if it is missing. See [Allocator.CreateTable].
func (p Plugin) CreateTable(ctx context.Context) error { return p.made().allocator.CreateTable(ctx) }

// Define inserts the rows that are missing. See [Allocator.Define].
func (p Plugin) Define(ctx context.Context, seqs ...Sequence) error {
	return p.made().allocator.Define(ctx, seqs...)
}

// Advance moves a row forward so that value counts as used. See [Allocator.Advance].
func (p Plugin) Advance(ctx context.Context, name string, value int64) error {
	return p.made().allocator.Advance(ctx, name, value)
}

// Extend raises a row's max. See [Allocator.Extend].
func (p Plugin) Extend(ctx context.Context, name string, newMax int64) error {
	return p.made().allocator.Extend(ctx, name, newMax)
}

// List returns every row of the sequence table. See [Allocator.List].
func (p Plugin) List(ctx context.Context) ([]Sequence, error) { return p.made().allocator.List(ctx) }

// Stats returns this process's figures for each row. See [Allocator.Stats].
func (p Plugin) Stats() []Stats { return p.made().allocator.Stats() }
