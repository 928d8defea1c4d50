package survey

import (
	"context"
	"database/sql"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// readLargest notes the largest value that a plain integer has been given anywhere.
func (s *survey) readLargest(ctx context.Context, c *column, relatives []dialect.Relative) error {
	others := c.inWholeTables(relatives)
	if !s.everyShard {
		onShards, err := c.onOtherShards(ctx)
		if err != nil {
			return err
		}
		others = append(others, onShards...)
	}
	for _, other := range others {
		other.scanned = c.scanned
		if err := s.requireWholeRead(ctx, other); err != nil {
			return err
		}
	}
	for _, each := range slices.Concat([]*column{c}, others) {
		largest, err := each.latestLargest(ctx, s.joined && each.target.InTransaction())
		if err != nil {
			return err
		}
		s.noteUsed(c.field, largest)
		if err := s.readIssued(ctx, each); err != nil {
			return err
		}
	}
	return nil
}

// readIssued notes the keys that the server itself has given or skipped.
func (s *survey) readIssued(ctx context.Context, c *column) error {
	described, err := c.describe()
	if err != nil || described.table != nil && described.table.View {
		return err
	}
	t := c.target
	issued, err := t.Dialect().Issued(ctx, t.Conn(), t.Table(), c.field.Column.DBName)
	if err != nil && described.listed { // a subquery has no definition
		return c.explain(err)
	}
	s.noteUsed(c.field, issued.Last)
	if issued.Denied != "" {
		s.caution("the database user may not read %s, so the keys of deleted records in %s may be given again; "+
			"if other systems remember them, Advance it to the last key that the server gave", issued.Denied, t.Table())
	}
	return nil
}

// inWholeTables returns the column in the tables that its own is a partition or a view of.
func (c *column) inWholeTables(relatives []dialect.Relative) (columns []*column) {
	for _, r := range relatives {
		if !r.Whole || !r.Readable {
			continue
		}
		target := c.target
		target.DB = target.DB.Session(&gorm.Session{NewDB: true}).Table("?", gorm.Expr(r.Name))
		columns = append(columns, &column{appTable: newAppTable(c.model, target.DB, target), field: c.field})
	}
	return columns
}

// onOtherShards returns the column in each other database that has it.
func (c *column) onOtherShards(ctx context.Context) (columns []*column, err error) {
	app := c.target.App
	_, name := dialect.SplitTable(c.target.Table())
	for _, shard := range app.Shards() {
		if shard.Callback() == c.target.DB.Callback() {
			continue
		}
		db := shard.Session(&gorm.Session{NewDB: true, Context: ctx}).Table(shard.Statement.Quote(name))
		table, err := tableThrough(app, db, c.model)
		if err != nil {
			return nil, err
		}
		other := &column{appTable: table, field: c.field}
		exists, err := other.exists(ctx)
		if err != nil {
			return nil, err
		}
		if exists {
			columns = append(columns, other)
		}
	}
	return columns, nil
}

// latestLargest returns the largest value in the column, while the app may hold a connection. With
// joined, that is in a transaction which may have stored records of its own, and may not see the latest.
func (c *column) latestLargest(ctx context.Context, joined bool) (int64, error) {
	t := c.target
	described, err := c.describe()
	if err != nil {
		return 0, err
	}
	// A second connection would wait for a table that the transaction has altered or
	// emptied, so it is asked only if the first may be behind.
	current, err := t.ReadsLatest(ctx)
	if err != nil {
		return 0, err
	}
	hides, err := c.hidesRecords()
	if err != nil {
		return 0, err
	}
	if current || hides { // another connection would not be the same tenant's
		return c.largest(ctx, t.Conn(), t.Table())
	}
	table := t.Table()
	if described.listed {
		table = described.table.Name
	}
	shared, err := t.SharesDatabase()
	if err != nil {
		return 0, err
	}
	var committed int64
	switch {
	case shared:
		committed, err = c.largestOnClaimPool(ctx, table)
		if !joined && described.listed { // only the app's connection sees a temporary table
			return committed, err
		}
	case joined && described.listed && t.Pool() != nil:
		committed, err = c.largestOrNone(ctx, t.Pool(), table)
	}
	if err != nil {
		return 0, err
	}
	own, err := c.largest(ctx, t.Conn(), t.Table())
	return max(committed, own), err
}

// largestOnClaimPool uses a pool that is free even if the app's is not, and whose reads lock nothing.
func (c *column) largestOnClaimPool(ctx context.Context, table string) (largest int64, err error) {
	err = c.target.Sequences.OnPool(ctx, c.field.Sequence, func(_ context.Context, conn dialect.Conn) error {
		largest, err = c.largestOrNone(ctx, conn, table)
		return err
	})
	return largest, err
}

// largestOrNone is largest for a column that conn may not have.
func (c *column) largestOrNone(ctx context.Context, conn dialect.Conn, table string) (int64, error) {
	largest, err := c.largest(ctx, conn, table)
	if c.isAbsent(err) {
		return 0, nil
	}
	return largest, err
}

// largest returns the largest integer in the column that conn sees, and at least 0.
func (c *column) largest(ctx context.Context, conn dialect.Conn, table string) (int64, error) {
	read := dialect.Read{Selects: []string{"SELECT MAX(" + c.quotedName() + ") FROM " + table}, Limit: 1}
	var largest sql.NullInt64
	_, err := dialect.One(ctx, conn, c.target.Dialect().Select(read), nil, &largest)
	return max(largest.Int64, 0), c.explain(err)
}
