package gormfill

import (
	"context"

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
	if err := table.Create(ctx); err != nil {
		return err
	}
	s, err := surveyKeys(ctx, holder{field: d.field, model: n.model, target: n.target}, n.target.inTransaction() && !n.ownsTx())
	if err != nil {
		return err
	}
	row, err := s.newRow(ctx, table)
	if err != nil {
		return err
	}
	return table.Define(ctx, row)
}

// surveyKeys finds the largest value of a pertable field on every shard, while the
// app holds a connection. With joined, that is in a transaction which may have
// stored records of its own, and may not see the latest.
func surveyKeys(ctx context.Context, h holder, joined bool) (*survey, error) {
	s, t := newSurvey(h.field.sequence), h.target
	s.holders = []holder{h}
	read := func(conn dialect.Conn, table string) error {
		largest, err := h.largest(ctx, conn, table)
		s.noteLargest(h.field, largest)
		return err
	}
	table, _, exists, err := h.column()
	if err != nil {
		return nil, err
	}
	home, err := t.atHome(true)
	if err != nil {
		return nil, err
	}
	// The claim pool is free even if the app's is not, and its reads lock nothing.
	viaClaimPool := home && exists && t.sequences.Caches()
	if viaClaimPool {
		err = t.sequences.OnPool(ctx, s.name, func(_ context.Context, conn dialect.Conn) error { return read(conn, table.Name) })
	} else if joined && exists && t.sequences.Caches() && t.pool() != nil {
		err = read(t.pool(), table.Name)
	}
	if err == nil && exists && (joined || !viaClaimPool) {
		err = read(t.conn(), t.table())
	}
	if err != nil {
		return nil, err
	}
	for _, shard := range t.filler.allShards() {
		if shard.Callback() == t.db.Callback() {
			continue
		}
		_, name := dialect.SplitTable(t.table())
		other, err := t.filler.route(shard.Session(&gorm.Session{NewDB: true, Context: ctx}).Table(shard.Statement.Quote(name)), h.model)
		if err == nil {
			err = read(other.conn(), other.table())
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}
