package gormfill

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/store"
)

// ensureRow creates a pertable field's row, and the sequence table, if they are missing.
func (n *numbering) ensureRow(d *Draw) error {
	table := n.target.beside()
	err := table.Prepare(n.target.ctx(), []store.ID{d.ID})
	if !table.IsMissing(err) {
		return err
	}
	ctx, cancel := context.WithTimeout(n.target.ctx(), n.target.filler.config.Timeout)
	defer cancel()
	h, s := holder{field: d.field, model: n.model, target: n.target}, newSurvey(d.Name)
	largest, err := h.largestAnywhere(ctx, n.target.inTransaction() && !n.ownsTx())
	if err != nil {
		return err
	}
	s.add(h)
	s.noteLargest(d.field, largest)
	if err := table.Create(ctx); err != nil {
		return err
	}
	row, err := s.newRow(ctx, table)
	if err != nil {
		return err
	}
	return table.Define(ctx, row)
}

// largestAnywhere finds the largest value that a plain integer has been given on
// any shard, while the app holds a connection. With joined, that is in a transaction
// which may have stored records of its own, and may not see the latest.
func (h holder) largestAnywhere(ctx context.Context, joined bool) (int64, error) {
	t := h.target
	table, column, listed, err := h.column()
	if err != nil {
		return 0, err
	}
	largest := column.Issued
	read := func(conn dialect.Conn, table string, optional bool) error {
		n, err := h.largest(ctx, conn, table, optional)
		largest = max(largest, n)
		return err
	}
	home, err := t.atHome(true)
	if err != nil {
		return 0, err
	}
	// A second connection would wait for a table that the transaction has altered or
	// emptied, so it is asked only if the first may be behind.
	current, err := t.readsLatest(ctx)
	readAll := false
	switch {
	case err != nil || current || !listed: // a temporary table is not listed
	case home: // the claim pool is free even if the app's is not, and its reads lock nothing
		readAll = !joined
		err = t.sequences.OnPool(ctx, h.field.sequence, func(_ context.Context, conn dialect.Conn) error { return read(conn, table.Name, true) })
	case joined && t.pool() != nil:
		err = read(t.pool(), table.Name, true)
	}
	if err == nil && !readAll {
		err = read(t.conn(), t.table(), false)
	}
	if err != nil {
		return 0, err
	}
	for _, shard := range t.filler.allShards() {
		if shard.Callback() == t.db.Callback() {
			continue
		}
		_, name := dialect.SplitTable(t.table())
		other, err := t.filler.route(shard.Session(&gorm.Session{NewDB: true, Context: ctx}).Table(shard.Statement.Quote(name)), h.model)
		if err == nil {
			err = read(other.conn(), other.table(), true)
		}
		if err != nil {
			return 0, err
		}
	}
	return largest, nil
}

// readsLatest reports whether the connection is known to see all that is committed.
func (t target) readsLatest(ctx context.Context) (latest bool, err error) {
	if !t.inTransaction() || !t.sequences.Caches() {
		return true, nil
	}
	if query := t.sequences.Dialect().Traits().ReadsLatest; query != "" {
		if _, err := dialect.One(ctx, t.conn(), query, nil, &latest); err != nil {
			return false, fmt.Errorf("seqplugin: asking about the transaction: %w; %s", err, store.RunAgain)
		}
	}
	return latest, nil
}
