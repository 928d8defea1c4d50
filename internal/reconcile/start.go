package reconcile

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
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
	// A decimal column ends at 99...9. As a row's max that would look like the user's choice, and the row would wrap there.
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

// readUnread reads the stored numbers that no scan has read yet. It refuses if some of them may be hidden.
func (s *sequence) readUnread() error {
	var toScan []*column
	for _, c := range s.columns {
		if s.inSetup { // Setup may come before the migration.
			exists, err := c.exists()
			if err != nil {
				return err
			}
			if !exists {
				continue
			}
		}
		if err := c.readWithoutScan(); err != nil {
			return err
		}
		if !c.scanned && !c.field.IsPlainInteger() {
			toScan = append(toScan, c)
		}
	}
	// The row may have been deleted under this process, which still holds numbers from it.
	if claimed := s.app.Allocator.Claimed(s.name); claimed > 0 && !s.app.Allocator.MayWrap(s.ownRow()) {
		s.noteUsed(claimed)
	}
	return s.scanForSetup(toScan)
}

// readWithoutScan checks that the column can be read whole, and reads it if it is a plain integer.
func (c *column) readWithoutScan() error {
	err := c.inspect()
	if err != nil || c.scanned && c.catalog == nil && !c.isFiltered() { // An unlisted table may be a subquery, which the scan has read whole.
		return err
	}
	if err := c.requireWholeTable(); err != nil || !c.field.IsPlainInteger() {
		return err
	}
	// The caller of Sync chose the records. A key is read again all the same, since a condition
	// that leaves out records for their document numbers does not free their keys.
	if c.scanned && !c.field.Column.PrimaryKey {
		return c.readIssued()
	}
	return c.readLargest()
}

// requireWholeTable refuses to start a sequence from what may be only a part of the
// records, unless the caller of Sync chose that part.
func (c *column) requireWholeTable() error {
	s, name := c.sequence, c.target.Table()
	restricted, err := c.rowSecurityApplies()
	switch {
	case err != nil:
		return err
	case c.catalog != nil && (c.catalog.View || c.catalog.Partition):
		return fault.Sequence(fault.ErrInvalidSequence, s.name, "would start from %s, which is a view or a partition, so numbers "+
			"could repeat; name one sequence in the tag instead of pertable, and call Sync on the whole table, with db.Table", name)
	case restricted && c.scanned:
		s.warn("starts from the part of %s that row-level security shows; "+
			"unless each tenant has its own counter under a unique index, call Sync for every other tenant too, before any writes", name)
		return nil
	case restricted:
		return fault.Sequence(fault.ErrNotFound, s.name, "has no row, and row-level security may hide numbers that %s holds; %s",
			name, adviceOnRowSecurity)
	case c.scanned || c.field.IsPlainInteger() || !c.isFiltered(): // No callback can filter the query for MAX.
		return nil
	}
	if hasRecords, err := c.showsAnyRecord(); err != nil || !hasRecords {
		return err
	}
	return fault.Sequence(fault.ErrNotFound, s.name, "has no row, and a query callback of the app hides records of %s from Setup; "+
		"stop other writers, and call Sync with a db that finds them all", name)
}

// scanForSetup reads columns without the hooks and preloads that a caller of Sync can
// supply. It refuses what cannot be told without them.
func (s *sequence) scanForSetup(columns []*column) error {
	if len(columns) == 0 {
		return nil
	}
	if err := s.readRows(true); err != nil {
		return err
	}
	_, inUse := s.rows[s.name]
	err := scan(slices.DeleteFunc(columns, func(c *column) bool { return c.skim() == nil }))
	for _, found := range s.sortedFindings() {
		if input, ok := found.field.UnstoredInput(); ok && found.count+int64(len(found.unreadable)) > 0 {
			return fault.Tag(found.field.Label, fmt.Errorf("its counter depends on %s, which is not stored", input))
		}
		err = cmp.Or(err, s.refuseForeignCodes(found, seqrow.Row{}))
		// Codes are meant to start beside strings with another prefix, and a sequence in use may have had another format.
		if !found.field.Tag.Coding.Scramble && !inUse {
			err = cmp.Or(err, found.refusal)
		}
	}
	return err
}

// readLargest notes the largest value that a plain integer has been given in any shard.
func (c *column) readLargest() error {
	columns, err := c.inEveryShard()
	if err != nil {
		return err
	}
	for _, each := range columns {
		if each != c {
			if err := each.requireWholeTable(); err != nil {
				return err
			}
		}
		largest, err := each.largest()
		if err != nil {
			return err
		}
		c.sequence.noteUsed(largest)
		if err := each.readIssued(); err != nil {
			return err
		}
	}
	return c.passRenamedTables()
}

// passRenamedTables starts a pertable key above the counters whose tables are gone. Its table may
// be one of those under a new name, and then only that counter knows the keys of deleted records.
func (c *column) passRenamedTables() error {
	f, s := c.field, c.sequence
	if c.catalog == nil || !f.Tag.PerTable || f.Tag.Gapless || s.highestOwn() == 0 {
		return nil
	}
	suffix := f.SequenceIn("")
	rows, err := s.table.RowsEndingIn(s.context(), suffix, s.highestOwn())
	if s.table.IsMissing(err) {
		return nil
	}
	if err != nil || len(rows) == 0 {
		return err
	}
	tables, err := dialect.TableNames(s.context(), c.target.Dialect(), c.target.Conn(), c.catalog.Name)
	most := min(f.Limit(""), cmp.Or(c.capacity, seqrow.MaxSafe), seqrow.MaxSafe)
	for _, row := range rows {
		// The counter may be that of an unrelated table, so it must not use up this column's range.
		if !tables[strings.ToLower(strings.TrimSuffix(row.Name, suffix))] && row.Value <= most/2 {
			s.noteUsed(row.Value)
		}
	}
	return c.explain(err)
}

// inEveryShard returns the column, and the same column in each other database that has it. Those others are inspected.
func (c *column) inEveryShard() ([]*column, error) {
	columns := []*column{c}
	_, name := dialect.SplitTable(c.target.Table())
	for _, shard := range c.sequence.app.Shards() {
		if c.sequence.inSetup || shard.Callback() == c.target.DB.Callback() {
			continue
		}
		db := shard.Session(&gorm.Session{NewDB: true, Context: c.target.Context()}).Table(shard.Statement.Quote(name))
		table, err := tableThrough(c.sequence.app, db, c.model)
		if err != nil {
			return nil, err
		}
		other := &column{appTable: table, sequence: c.sequence, field: c.field, scanned: c.scanned}
		exists, err := other.exists()
		if err != nil {
			return nil, err
		}
		if exists {
			columns = append(columns, other)
		}
	}
	return columns, nil
}

// readIssued notes the keys that the server itself has given or skipped, as by AUTO_INCREMENT.
func (c *column) readIssued() error {
	t := c.target
	issued, err := t.Dialect().Issued(t.Context(), t.Conn(), t.Table(), c.field.Column.DBName)
	if err != nil && c.catalog != nil { // An unlisted table may be a subquery, which has no definition to read.
		return c.explain(err)
	}
	c.sequence.noteUsed(issued.Last)
	if issued.Denied != "" {
		c.sequence.warn("may give the keys of deleted records in %s again, since the database user may not read %s; "+
			"if other systems remember them, Advance it to the last key that the server gave", t.Table(), issued.Denied)
	}
	return nil
}

// largest returns the largest integer in the column, and at least 0.
func (c *column) largest() (largest int64, err error) {
	t := c.target
	from := func(table string) string {
		return "SELECT COALESCE(MAX(" + c.quotedName() + "), 0) FROM " + table + " LIMIT 1"
	}
	note := func(rows *sql.Rows) error {
		var n int64
		err := rows.Scan(&n)
		largest = max(largest, n)
		return err
	}
	if t.InTransaction() {
		err = t.ReadCommitted(c.catalog, c.sequence.inAppTx, func(r appdb.Reader) error { return r.Each(from(r.Table), nil, note) })
	} else { // Without an index this may take longer than the time-out that a Reader has.
		err = dialect.Each(t.Context(), t.Conn(), from(t.Table()), nil, note)
	}
	return largest, c.explain(err)
}
