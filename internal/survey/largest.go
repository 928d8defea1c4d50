package survey

import (
	"context"
	"database/sql"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
)

// Largest returns the largest value that a plain integer has been given on any shard.
func Largest(t appdb.Target, m *model.Model, f *model.Field) (int64, error) {
	c := &column{field: f, model: m, target: t}
	described, err := c.describe()
	if err != nil {
		return 0, err
	}
	return c.largestAnywhere(t.Context(), described, t.InTransaction())
}

// largestAnywhere is Largest, while the app holds a connection. With joined, that is
// in a transaction which may have stored records of its own, and may not see the latest.
func (c *column) largestAnywhere(ctx context.Context, described description, joined bool) (int64, error) {
	here, err := c.largestOnThisShard(ctx, described, joined)
	if err != nil {
		return 0, err
	}
	elsewhere, err := c.largestOnOtherShards(ctx)
	return max(described.Issued, here, elsewhere), err
}

func (c *column) largestOnThisShard(ctx context.Context, described description, joined bool) (int64, error) {
	t := c.target
	shared, err := t.SharesDatabase()
	if err != nil {
		return 0, err
	}
	// A second connection would wait for a table that the transaction has altered or
	// emptied, so it is asked only if the first may be behind.
	current, err := t.ReadsLatest(ctx)
	if err != nil {
		return 0, err
	}
	var committed int64
	switch {
	case current || !described.listed: // a temporary table is not listed
	case shared:
		committed, err = c.largestOnClaimPool(ctx, described.table.Name)
		if !joined {
			return committed, err
		}
	case joined && t.Pool() != nil:
		committed, err = c.largestOrNone(ctx, t.Pool(), described.table.Name)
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

func (c *column) largestOnOtherShards(ctx context.Context) (int64, error) {
	app := c.target.App
	_, table := dialect.SplitTable(c.target.Table())
	var largest int64
	for _, shard := range app.Shards() {
		if shard.Callback() == c.target.DB.Callback() {
			continue
		}
		db := shard.Session(&gorm.Session{NewDB: true, Context: ctx}).Table(shard.Statement.Quote(table))
		other, err := app.Route(db, c.model)
		if err != nil {
			return 0, err
		}
		there, err := c.largestOrNone(ctx, other.Conn(), other.Table())
		if err != nil {
			return 0, err
		}
		largest = max(largest, there)
	}
	return largest, nil
}

// largestOrNone is largest for a table that conn may not have.
func (c *column) largestOrNone(ctx context.Context, conn dialect.Conn, table string) (int64, error) {
	largest, err := c.largest(ctx, conn, table)
	if c.target.Dialect().Classify(err) == dialect.MissingTable {
		return 0, nil
	}
	return largest, err
}

// largest returns the largest integer in the column that conn sees, and at least 0.
func (c *column) largest(ctx context.Context, conn dialect.Conn, table string) (int64, error) {
	read := dialect.Read{Selects: []string{"SELECT MAX(" + c.quotedName() + ") FROM " + table}, Limit: 1}
	var largest sql.NullInt64
	if _, err := dialect.One(ctx, conn, c.target.Dialect().Select(read), nil, &largest); err != nil {
		return 0, fmt.Errorf("seqplugin: %s: reading the stored numbers: %w; check the database and try again, or call Setup at start-up",
			c.field.Label, err)
	}
	return max(largest.Int64, 0), nil
}
