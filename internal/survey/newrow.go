package survey

import (
	"cmp"
	"context"
	"math"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

const (
	// maxSafeInteger is the largest integer that JavaScript reads exactly.
	maxSafeInteger = 1<<53 - 1
	// restarts is how many a new row's step leaves room for.
	restarts = 10_000
)

// needs is what the columns of a sequence ask of its new row.
type needs struct {
	most      int64 // the largest max that every column and format allows
	printable int64 // the largest number that fits every field

	fixedWidth   bool // a format has a width of its own
	widthFromMax bool // a string is as wide as the row's max
	smallestStep bool // a number that is skipped would be missed

	start, step int64  // as the tags say; 0 if none does
	startedBy   string // the field with that start
}

func (n *needs) add(c *column, code string) {
	f := c.field
	layout := f.Tag.Series.Layout
	width, fixed := layout.Max()
	n.most = min(n.most, width)
	if !f.Tag.Coding.IsPlain() {
		n.most = min(n.most, maxSafeInteger)
	}
	if !f.Tag.Text {
		n.most = min(n.most, f.Limit(code), cmp.Or(c.capacity, n.most))
	}
	n.printable = min(n.printable, f.Limit(code))

	if f.Tag.Start > 0 {
		n.start, n.startedBy = f.Tag.Start, f.Label
	}
	n.step = max(n.step, f.Tag.Step)

	formatVaries := f.Tag.FormatFrom != ""
	if fixed {
		n.fixedWidth = true
	}
	if f.Tag.Text && !fixed && !layout.Grows() && !formatVaries {
		n.widthFromMax = true
	}
	if f.Tag.Gapless || formatVaries {
		n.smallestStep = true
	}
}

// newRow chooses the settings of the sequence's own row, from its columns and the findings.
func (s *survey) newRow(ctx context.Context, table *store.Table) (seqrow.Row, error) {
	capacity, err := table.Capacity(ctx)
	if err != nil {
		return seqrow.Row{}, err
	}
	row := seqrow.Row{Name: s.sequence, Code: table.DefaultCode()}
	needed := needs{most: capacity, printable: math.MaxInt64}
	for _, c := range s.columns {
		needed.add(c, row.Code)
	}
	if s.hasTimeFloor() {
		if err := needed.fitToTimeFloor(s.sequence); err != nil {
			return seqrow.Row{}, err
		}
	}
	var highest int64
	for _, found := range s.findings {
		highest = max(highest, found.highest)
	}
	if highest > needed.most {
		return seqrow.Row{}, fault.Sequence(fault.ErrExhausted, s.sequence,
			"would start at %d, but one of its columns or formats ends at %d; widen it, or give it another sequence", highest, needed.most)
	}
	if needed.start > needed.most {
		return seqrow.Row{}, fault.Sequence(fault.ErrInvalidTag, s.sequence, "has start=%d in %s, but one of its columns or formats "+
			"ends at %d; lower start, or widen that", needed.start, needed.startedBy, needed.most)
	}
	if needed.start > 1 {
		row.Min = needed.start
	}
	row.Value = s.highestOwn()
	row.Max = needed.maxAbove(max(highest, needed.start))
	row.Step = needed.stepOf(row)
	return row, nil
}

func (n *needs) maxAbove(highest int64) int64 {
	switch {
	case n.fixedWidth:
		return n.most
	case n.widthFromMax && highest < seqrow.DefaultMax:
		return min(n.most, seqrow.DefaultMax)
	case highest < maxSafeInteger:
		return min(n.most, maxSafeInteger)
	default:
		return n.most
	}
}

func (n *needs) stepOf(row seqrow.Row) int64 {
	if n.step > 0 {
		return n.step
	}
	if n.smallestStep {
		return 1
	}
	room := min(row.Max, n.printable) - max(row.Value, row.Floor())
	return min(max(room/restarts, 1), seqrow.DefaultStep)
}
