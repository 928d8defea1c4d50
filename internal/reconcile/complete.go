package reconcile

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// This file reads all that a new sequence must start after, or refuses if some of it may be hidden.

// readUnread completes the findings, or refuses if they cannot be known to be complete.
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
	case c.scanned || c.field.IsPlainInteger() || !c.isFiltered(): // The query for a plain integer's MAX passes no callback.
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
