package survey

import (
	"context"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// start gives a sequence that has no row its rows.
func (s *survey) start(ctx context.Context, table *store.Table) error {
	row, err := s.planStart(ctx, table)
	if err != nil {
		return err
	}
	return s.createRows(ctx, table, row)
}

// planStart returns the sequence's own row, which starts after the stored numbers
// and suits every column. It writes no row.
func (s *survey) planStart(ctx context.Context, table *store.Table) (seqrow.Row, error) {
	if err := s.readUnread(ctx, table); err != nil {
		return seqrow.Row{}, err
	}
	if err := table.Create(ctx); err != nil {
		return seqrow.Row{}, err
	}
	if err := table.RequireAlone(ctx, s.sequence, s.rivals); err != nil {
		return seqrow.Row{}, err
	}
	return s.newRow(ctx, table)
}

// readUnread completes the findings, or refuses if they cannot be known to be complete.
func (s *survey) readUnread(ctx context.Context, table *store.Table) error {
	var toScan []*column
	for _, c := range s.columns {
		needsScan, err := s.readColumn(ctx, c)
		if err != nil {
			return err
		}
		if needsScan {
			toScan = append(toScan, c)
		}
	}
	// The row may have been deleted under this process, which still holds numbers from it.
	if claimed := s.app.Allocator.Claimed(s.sequence); claimed > 0 && !s.app.Allocator.MayWrap(s.ownRow()) {
		s.noteUsed(s.columns[0].field, claimed)
	}
	return s.scanAlone(ctx, table, toScan)
}

// readColumn reads what can be read of a column without a scan, and reports whether it needs one.
func (s *survey) readColumn(ctx context.Context, c *column) (needsScan bool, err error) {
	described, err := c.describe()
	if err != nil {
		return false, err
	}
	c.capacity = described.Capacity
	if c.scanned && !described.listed && !c.isFiltered() {
		return false, nil // it may be a subquery, of which there is no more to know
	}
	if s.everyShard { // Setup may come before the migration
		exists, err := c.exists(ctx)
		if err != nil || !exists {
			return false, err
		}
	}
	if err := s.requireWholeRead(ctx, c); err != nil {
		return false, err
	}
	relatives, err := s.noteRivals(ctx, c)
	if err != nil {
		return false, err
	}
	s.cautionIfPart(c, described, relatives)

	switch {
	case !c.field.IsPlainInteger():
		return !c.scanned, nil
	case c.scanned && !c.field.Column.PrimaryKey:
		// The caller chose the records. A key is read again, since a condition that
		// leaves out records for their document numbers does not free their keys.
		return false, s.readIssued(ctx, c)
	default:
		return false, s.readLargest(ctx, c, relatives)
	}
}

// requireWholeRead refuses a column of which the connection may see only a part, unless
// the caller chose that part.
func (s *survey) requireWholeRead(ctx context.Context, c *column) error {
	hides, err := c.hidesRecords()
	switch {
	case err != nil:
		return err
	case hides && c.scanned:
		s.caution("row-level security shows only a part of %s; call Sync for every other tenant too, before any of them writes",
			c.target.Table())
		return nil
	case hides:
		return fault.Sequence(fault.ErrNotFound, s.sequence, "has no row, and row-level security may hide numbers that %s holds; %s",
			c.target.Table(), pastRowSecurity)
	case c.scanned || c.field.IsPlainInteger() || !c.isFiltered(): // MAX is not sent through GORM
		return nil
	}
	hasRecords, err := c.showsAnyRecord(ctx)
	if err != nil || !hasRecords {
		return err
	}
	return fault.Sequence(fault.ErrNotFound, s.sequence, "has no row, and a query callback of the app hides records of %s from Setup; "+
		"stop other writers, and call Sync with a db that finds them all", c.target.Table())
}

const pastRowSecurity = "call Setup or Sync once as a role that bypasses it, or Sync in a transaction of each tenant"

// noteRivals notes where another counter of the column's records could be, and returns its relatives.
func (s *survey) noteRivals(ctx context.Context, c *column) ([]dialect.Relative, error) {
	described, err := c.describe()
	if err != nil || !described.listed {
		return nil, err
	}
	relatives, err := c.relatives(ctx)
	if err != nil {
		return nil, err
	}
	s.rivals.Tables = append(s.rivals.Tables, described.table.Name)
	if !c.field.Tag.PerTable {
		return relatives, nil
	}
	s.rivals.PerTable = true
	for _, r := range relatives {
		_, name := dialect.SplitTable(r.Name)
		if row := c.field.SequenceIn(name); row != s.sequence {
			s.rivals.Rows = append(s.rivals.Rows, row)
		}
	}
	return relatives, nil
}

// cautionIfPart warns of a view or a partition whose whole table is not read.
func (s *survey) cautionIfPart(c *column, described description, relatives []dialect.Relative) {
	isPart := described.listed && described.table.View || slices.ContainsFunc(relatives, func(r dialect.Relative) bool { return r.Whole })
	readsWhole := c.field.IsPlainInteger() && slices.ContainsFunc(relatives, func(r dialect.Relative) bool { return r.Whole && r.Readable })
	if isPart && !readsWhole {
		s.caution("%s is a view or a partition, and only its own records were read; if the whole table holds other numbers, "+
			"call Sync on it, and let all that write it name one sequence", c.target.Table())
	}
}

// scanAlone reads columns for which the caller has given no chain, and so no
// hooks or preloads. It refuses what cannot be told without them.
func (s *survey) scanAlone(ctx context.Context, table *store.Table, columns []*column) error {
	if len(columns) == 0 {
		return nil
	}
	if err := s.readRows(ctx, table); err != nil {
		return err
	}
	var records scan
	for _, c := range columns {
		records.add(s, c)
		defer c.target.Forget() // a migration may follow
	}
	err := records.run()
	for _, found := range s.sortedFindings() {
		hasRecords := found.count > 0 || len(found.unreadable) > 0
		if input, ok := found.field.UnstoredInput(); ok && hasRecords {
			return fault.Tag(found.field.Label, fmt.Errorf("its counter depends on %s, which is not stored", input))
		}
	}
	if err != nil {
		return err
	}
	return s.refuseUnreadable()
}

// createRows inserts row, which is the sequence's own, and the derived rows that the
// records need. Those come first: until then no process can make one that starts at 1.
func (s *survey) createRows(ctx context.Context, table *store.Table, row seqrow.Row) error {
	var derived []seqrow.Row
	var marks []store.Mark
	for _, found := range s.sortedFindings() {
		if found.id.Base == "" || found.highest == 0 {
			continue
		}
		started := row.Derived(found.id.Name)
		started.Value = found.highest
		derived = append(derived, started)
		marks = append(marks, store.Mark{ID: found.id, Value: found.highest})
	}
	if err := table.Define(ctx, derived...); err != nil {
		return err
	}
	// Some may have been there already. In the app's transaction Sync moves them
	// afterwards, since no row can be locked there before the sequence's own exists.
	if !s.joined {
		if err := table.Advance(ctx, marks...); err != nil {
			return err
		}
	}
	if err := table.DefineAlone(ctx, row, s.rivals); err != nil {
		return err
	}
	for _, caution := range s.cautions {
		warn(ctx, s.app, "seqplugin: sequence %q was started, but %s", s.sequence, caution)
	}
	return nil
}

// caution keeps a warning until the row has been created.
func (s *survey) caution(format string, args ...any) {
	s.cautions = append(s.cautions, fmt.Sprintf(format, args...))
}
