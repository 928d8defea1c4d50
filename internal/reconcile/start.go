package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

const (
	// restarts is how many restarts of the app a new row's step leaves room for.
	restarts = 10_000

	adviceOnRowSecurity = "call Setup or Sync once as a role that bypasses it, or Sync in a transaction of each tenant"
)

// EnsureRow creates a pertable field's row, and the sequence table, if they are
// missing. inAppTx says that t is in a transaction that the app began.
func EnsureRow(t appdb.Target, m *model.Model, f *model.Field, inAppTx bool) error {
	table, callersCtx := t.OnClaimPool(), t.Context()
	err := table.Prepare(callersCtx, []seqrow.ID{{Name: f.Sequence}})
	if !table.IsMissing(err) {
		return err
	}
	ctx, cancel := t.WithTimeout()
	defer cancel()
	t.DB = t.DB.WithContext(ctx)
	err = sequenceOfField(t, m, f, inAppTx).start()

	timedOut := errors.Is(err, context.DeadlineExceeded) && callersCtx.Err() == nil
	if timedOut && table.Caches() {
		return fault.AboutRow(f.Sequence, fmt.Errorf("%w. The first use of %s makes the row %q on another connection, which waits for a "+
			"TRUNCATE, ALTER, LOCK TABLES or CREATE TABLE on this one; call Setup before that, outside the transaction",
			err, f.Label, f.Sequence))
	}
	return err
}

// Largest returns the value that the missing row of a pertable field would start with.
func Largest(t appdb.Target, m *model.Model, f *model.Field) (int64, error) {
	s := sequenceOfField(t, m, f, t.InTransaction())
	err := s.readUnread()
	return max(s.highestOwn(), f.Tag.Start-1), err
}

// sequenceOfField returns the field's sequence, with that one column.
func sequenceOfField(t appdb.Target, m *model.Model, f *model.Field, inAppTx bool) *sequence {
	s := newSequence(t, f.Sequence)
	s.inAppTx = inAppTx
	s.add(newAppTable(m, t.DB, t), f)
	return s
}

// start creates the rows of a sequence that has none.
func (s *sequence) start() error {
	row, err := s.planStart()
	if err != nil {
		return err
	}
	if err := s.bindSecret(); err != nil {
		return err
	}
	return s.createRows(s.table, row)
}

// planStart returns the sequence's own row, which starts after the stored numbers
// and suits every column. It writes no row.
func (s *sequence) planStart() (seqrow.Row, error) {
	if err := s.readUnread(); err != nil {
		return seqrow.Row{}, err
	}
	if err := s.table.Create(s.context()); err != nil {
		return seqrow.Row{}, err
	}
	for _, c := range s.columns {
		columns, err := c.inEveryShard()
		if err != nil {
			return seqrow.Row{}, err
		}
		for _, each := range columns {
			if err := each.requireOneSequenceTable(true); err != nil {
				return seqrow.Row{}, err
			}
		}
	}
	return s.newRow()
}

// requireOneSequenceTable refuses a column that another app numbers from another sequence table.
func (c *column) requireOneSequenceTable(isNew bool) error {
	s, t, records := c.sequence, c.target, c.target.Table()
	if t.Dialect().Traits().SearchesSchemas { // Only the catalog knows the table's schema.
		err := c.inspect()
		if err == nil && c.catalog != nil {
			records = c.catalog.Name
			if isNew {
				err = s.table.RequireNoNamesake(s.context(), s.name, records, c.field.Tag.PerTable)
			}
		}
		if err != nil {
			return err
		}
	}
	sees, err := t.SeesSequences()
	if err != nil {
		return err
	}
	other, mayBeCopy, err := s.table.InTx(t.Conn()).OtherTableWith(s.context(), s.name, records, sees)
	if other == "" {
		return err
	}
	problem := fmt.Sprintf("is also in %s, in the database of %s, so numbers could repeat; let all apps call db.Use in one order, "+
		"and name one table with WithTable; if no app uses that row any more, Advance past it and delete it", other, records)
	if mayBeCopy && !isNew {
		s.warn("%s", problem)
		return nil
	}
	return fault.Sequence(fault.ErrInvalidSequence, s.name, "%s", problem)
}

// createRows inserts the sequence's own row, and the derived rows that the records need. The
// derived rows come first: while the own row is missing, no process can derive a row that starts at 1.
func (s *sequence) createRows(table *store.Table, own seqrow.Row) error {
	var derived []seqrow.Row
	var marks []store.Mark
	for _, found := range s.sortedFindings() {
		if found.id.Base != "" && found.highest > 0 {
			row := own.Derived(found.id.Name)
			row.Value = found.highest
			derived = append(derived, row)
			marks = append(marks, store.Mark{ID: found.id, Value: found.highest})
		}
	}
	if err := table.Define(s.context(), derived...); err != nil {
		return err
	}
	// Some derived rows may have been there already. In the app's transaction Sync moves
	// them afterwards, since no row can be locked there before the own row exists.
	if !s.inAppTx {
		if err := table.Advance(s.context(), marks...); err != nil {
			return err
		}
	}
	return table.Define(s.context(), own)
}

// needs is what the columns of a sequence ask of its new row.
type needs struct {
	most      int64 // the largest max that every column and format allows
	printable int64 // the largest number that fits every field

	fixedWidth   bool // a format has a width of its own
	widthFromMax bool // a string is as wide as the row's max

	start, step int64  // as the tags say; 0 if none does
	startedBy   string // the field with that start
}

func (n *needs) add(c *column, code string) {
	f, t := c.field, c.field.Tag
	width, fixed := t.Series.Layout.Max()
	n.most = min(n.most, width)
	if !t.Coding.IsPlain() {
		n.most = min(n.most, seqrow.MaxSafe)
	}
	if !t.Text {
		n.most = min(n.most, f.Limit(code))
	}
	// The nines at which a decimal column ends would pass for a max that the user chose to wrap at.
	wouldWrap := c.capacity&(c.capacity+1) != 0 && !t.Cycle && !t.Derived() && c.sequence.app.Allocator.MayWrap(c.sequence.ownRow())
	if !t.Text && c.capacity > 0 && !wouldWrap {
		n.most = min(n.most, c.capacity)
	}
	n.printable = min(n.printable, f.Limit(code))
	n.fixedWidth = n.fixedWidth || fixed
	if t.Text && !fixed && !t.Series.Layout.Grows() && t.FormatFrom == "" {
		n.widthFromMax = true
	}
	if t.Start > 0 {
		n.start, n.startedBy = t.Start, f.Label
	}
	n.step = max(n.step, t.Step)
	if t.Gapless || t.FormatFrom != "" { // People would miss a number that is skipped.
		n.step = max(n.step, 1)
	}
}

// newRow chooses the settings of the sequence's own row, from its columns and the findings.
func (s *sequence) newRow() (row seqrow.Row, err error) {
	row = seqrow.Row{Name: s.name, Code: s.table.DefaultCode(), Value: s.highestOwn()}
	n := needs{printable: math.MaxInt64}
	if n.most, err = s.table.Capacity(s.context()); err != nil {
		return row, err
	}
	for _, c := range s.columns {
		n.add(c, row.Code)
	}
	var highest int64
	for _, found := range s.findings {
		highest = max(highest, found.highest)
	}
	timeFloor := slices.ContainsFunc(s.columns, (*column).hasTimeFloor)
	switch reach := min(n.most, n.printable); {
	case timeFloor && reach < store.TimeFloorMax:
		return row, fault.Sequence(fault.ErrInvalidSequence, s.name, "has a time floor, which needs numbers up to %d, "+
			"but could end at %d; widen its fields and formats, and make the sequence table's value and max columns bigints",
			store.TimeFloorMax, reach)
	case highest > n.most:
		return row, fault.Sequence(fault.ErrExhausted, s.name,
			"would start at %d, but one of its columns or formats ends at %d; widen it, or give it another sequence", highest, n.most)
	case n.start > n.most:
		return row, fault.Sequence(fault.ErrInvalidTag, s.name, "has start=%d in %s, but one of its columns or formats "+
			"ends at %d; lower start, or widen that", n.start, n.startedBy, n.most)
	case n.start > 1:
		row.Min = n.start
	}
	switch first := max(highest, n.start); {
	case n.fixedWidth || first >= seqrow.MaxSafe:
		row.Max = n.most
	case n.widthFromMax && !timeFloor && first < seqrow.DefaultMax:
		row.Max = min(n.most, seqrow.DefaultMax)
	default:
		row.Max = min(n.most, seqrow.MaxSafe)
	}
	room := min(row.Max, n.printable) - max(row.Value, row.Floor())
	row.Step = cmp.Or(n.step, min(max(room/restarts, 1), seqrow.DefaultStep))
	return row, nil
}
