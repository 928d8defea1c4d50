package survey

import (
	"context"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/store"
)

// EnsureRow creates a pertable field's row, and the sequence table, if they are
// missing. joined says that t is in a transaction that the call did not begin.
func EnsureRow(t appdb.Target, m *model.Model, f *model.Field, joined bool) error {
	s := newSurvey(t.App, f.Sequence)
	table := t.SequencesOutside()
	err := table.Prepare(t.Context(), []store.ID{s.ownRow()})
	if !table.IsMissing(err) {
		return err
	}
	ctx, cancel := t.WithTimeout()
	defer cancel()
	s.joined = joined
	s.add(&column{field: f, model: m, target: t})
	return s.start(ctx, table)
}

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
func (s *survey) planStart(ctx context.Context, table *store.Table) (store.Row, error) {
	var unread []*column
	for _, c := range s.columns {
		described, err := c.describe()
		if err != nil {
			return store.Row{}, err
		}
		c.capacity = described.Capacity
		switch {
		case c.field.IsPlainInteger():
			err = s.readLargest(ctx, c, described)
		case described.listed && !c.scanned:
			unread = append(unread, c)
		}
		if err != nil {
			return store.Row{}, err
		}
	}
	if err := s.scanAlone(ctx, table, unread); err != nil {
		return store.Row{}, err
	}
	if err := table.Create(ctx); err != nil {
		return store.Row{}, err
	}
	return s.newRow(ctx, table)
}

// readLargest notes the largest value that a plain integer has been given.
func (s *survey) readLargest(ctx context.Context, c *column, described description) (err error) {
	var largest int64
	switch {
	case c.scanned && !c.field.Column.PrimaryKey:
		// The caller chose the records. A key is read again, since a condition that
		// leaves out records for their document numbers does not free their keys.
	case !described.listed && (c.scanned || s.everyShard):
	case s.everyShard:
		largest, err = c.largestOrNone(ctx, c.target.Conn(), described.table.Name)
	default:
		largest, err = c.largestAnywhere(ctx, described, s.joined)
	}
	if c.field.CreatesItsRow() { // the row may have been deleted under this process
		largest = max(largest, s.app.Allocator.Claimed(s.sequence))
	}
	s.noteUsed(c.field, max(largest, described.Issued))
	return err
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
func (s *survey) createRows(ctx context.Context, table *store.Table, row store.Row) error {
	var derived []store.Row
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
	if err := table.Advance(ctx, marks...); err != nil { // those that were there already
		return err
	}
	return table.Define(ctx, row)
}
