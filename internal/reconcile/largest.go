package reconcile

import (
	"cmp"
	"context"
	"database/sql"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// readLargest notes the largest value that a plain integer has been given in any shard.
func (c *column) readLargest() error {
	columns, err := c.inEveryShard()
	if err != nil {
		return err
	}
	for _, other := range columns[1:] {
		if err := other.requireWholeTable(); err != nil {
			return err
		}
	}
	for _, each := range columns {
		largest, err := each.latestLargest()
		if err != nil {
			return err
		}
		c.survey.noteUsed(largest)
		if err := each.readIssued(); err != nil {
			return err
		}
	}
	return c.passRenamedTables()
}

// passRenamedTables starts a pertable key above the counters whose tables are gone. Its table may
// be one of those under a new name, and then only that counter knows the keys of deleted records.
func (c *column) passRenamedTables() error {
	f, s := c.field, c.survey
	table, err := c.inspect()
	if table == nil || !f.Tag.PerTable || f.Tag.Gapless || s.highestOwn() == 0 {
		return err
	}
	suffix := f.SequenceIn("")
	rows, err := s.table.RowsEndingIn(s.context(), suffix, s.highestOwn())
	if s.table.IsMissing(err) {
		return nil
	}
	if err != nil || len(rows) == 0 {
		return err
	}
	tables, err := dialect.TableNames(s.context(), c.target.Dialect(), c.target.Conn(), table.Name)
	most := min(f.Limit(""), cmp.Or(c.capacity, maxSafeInteger), maxSafeInteger)
	for _, row := range rows {
		// The counter may be that of an unrelated table, so it must not use up this column's range.
		if !tables[strings.ToLower(strings.TrimSuffix(row.Name, suffix))] && row.Value <= most/2 {
			s.noteUsed(row.Value)
		}
	}
	return c.explain(err)
}

// inEveryShard returns the column, and the same column in each other database that has it.
func (c *column) inEveryShard() ([]*column, error) {
	columns := []*column{c}
	_, name := dialect.SplitTable(c.target.Table())
	for _, shard := range c.survey.app.Shards() {
		if c.survey.inSetup || shard.Callback() == c.target.DB.Callback() {
			continue
		}
		db := shard.Session(&gorm.Session{NewDB: true, Context: c.target.Context()}).Table(shard.Statement.Quote(name))
		table, err := tableThrough(c.survey.app, db, c.model)
		if err != nil {
			return nil, err
		}
		other := &column{appTable: table, survey: c.survey, field: c.field, scanned: c.scanned}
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
	table, err := c.inspect()
	if err != nil {
		return err
	}
	t := c.target
	issued, err := t.Dialect().Issued(t.Context(), t.Conn(), t.Table(), c.field.Column.DBName)
	if err != nil && table != nil { // An unlisted table may be a subquery, which has no definition to read.
		return c.explain(err)
	}
	c.survey.noteUsed(issued.Last)
	if issued.Denied != "" {
		c.survey.warn("may give the keys of deleted records in %s again, since the database user may not read %s; "+
			"if other systems remember them, Advance it to the last key that the server gave", t.Table(), issued.Denied)
	}
	return nil
}

// latestLargest returns the largest value in the column. A transaction of the app may have
// stored records that only it sees, and its snapshot may lack the records of others.
func (c *column) latestLargest() (int64, error) {
	t, ctx := c.target, c.target.Context()
	current, err := t.ReadsLatest(ctx)
	if err != nil {
		return 0, err
	}
	restricted, err := c.rowSecurityApplies()
	if err != nil {
		return 0, err
	}
	table, err := c.inspect()
	if err != nil {
		return 0, err
	}
	// A second connection is asked only if it must be, because it waits for a table that the
	// transaction has altered. It would not see this tenant's records, or a temporary table.
	if current || restricted || table == nil {
		return c.largest(ctx, t.Conn(), t.Table())
	}
	shared, err := t.SharesDatabase()
	if err != nil {
		return 0, err
	}
	var committed int64
	readCommitted := func(_ context.Context, conn dialect.Conn) (err error) {
		if committed, err = c.largest(ctx, conn, table.Name); c.isAbsent(err) {
			return nil
		}
		return err
	}
	inAppTx := c.survey.inAppTx && t.InTransaction()
	if shared { // The claim pool is free even if the app's pool is not, and its reads lock nothing.
		err = t.Sequences.Connect(ctx, c.field.Sequence, readCommitted)
	} else if inAppTx && t.Pool() != nil {
		err = readCommitted(ctx, t.Pool())
	}
	if err != nil || shared && !inAppTx {
		return committed, err
	}
	own, err := c.largest(ctx, t.Conn(), t.Table())
	return max(committed, own), err
}

// largest returns the largest integer in the column that conn sees, and at least 0.
func (c *column) largest(ctx context.Context, conn dialect.Conn, table string) (int64, error) {
	read := dialect.Read{Selects: []string{"SELECT MAX(" + c.quotedName() + ") FROM " + table}, Limit: 1}
	var largest sql.NullInt64
	_, err := dialect.One(ctx, conn, c.target.Dialect().Select(read), nil, &largest)
	return max(largest.Int64, 0), c.explain(err)
}
