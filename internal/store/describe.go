package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// description is what the server said about the table.
type description struct {
	table     string       // the same table on every connection
	key       *dialect.Key // the unique key on the name, if any
	unique    bool         // no two rows can share a name
	rollsBack bool
	// The most that these columns hold, or 0 if they are missing or not for integers.
	valueCapacity, minCapacity, maxCapacity int64

	atOnce *atOnce // nil if the engine or the table allows no such claims
}

// describe asks the server about the table, unless it has answered already.
func (s *state) describe(ctx context.Context, conn dialect.Conn) (*description, error) {
	if known := s.described.Load(); known != nil {
		return known, nil
	}
	// The server's own error says best which table or column is missing.
	if _, err := dialect.One(ctx, conn, "SELECT "+s.selectList+" FROM "+s.name+" LIMIT 0", nil); err != nil {
		return nil, err
	}
	table, err := s.dialect.Describe(ctx, conn, s.name)
	if err != nil {
		return nil, err
	}
	if table == nil || !table.Durable {
		return nil, fmt.Errorf("%w: table %s is temporary or UNLOGGED, so a crash would restart every sequence; "+
			"use an ordinary table (ALTER TABLE ... SET LOGGED)", fault.ErrInvalidSequence, s.name)
	}
	valueColumn, _ := table.Column(s.config.Columns.Value)
	minColumn, _ := table.Column(s.config.Columns.Min)
	maxColumn, _ := table.Column(s.config.Columns.Max)
	key := keyOn(table, s.config.Columns.Name)
	d := &description{
		table:         table.Name,
		key:           key,
		unique:        key != nil || table.View,
		rollsBack:     table.RollsBack,
		valueCapacity: valueColumn.Capacity,
		minCapacity:   minColumn.Capacity,
		maxCapacity:   maxColumn.Capacity,
	}
	d.atOnce = s.newAtOnce(d)
	s.described.Store(d)
	return d, nil
}

// Learn asks the claim pool about the table on behalf of the named row, unless it has answered already.
func (t *Table) Learn(ctx context.Context, name string) error {
	if t.described.Load() != nil {
		return nil
	}
	return t.onClaimPool().run(ctx, name, func(context.Context, session) error { return nil })
}

// keyOn returns the key that makes a column unique by itself, or nil.
func keyOn(table *dialect.Table, column string) *dialect.Key {
	for _, key := range table.Keys {
		if len(key.Columns) == 1 && key.Where == "" && strings.EqualFold(key.Columns[0], column) {
			return &key
		}
	}
	return nil
}

// Capacity returns the largest max that the table can store and count up to.
func (t *Table) Capacity(ctx context.Context) (most int64, err error) {
	err = t.run(ctx, "", func(_ context.Context, s session) error {
		most = min(s.valueCapacity, cmp.Or(s.maxCapacity, math.MaxInt64))
		return nil
	})
	return most, err
}

// RequireKey returns an error if two rows could share a name.
func (t *Table) RequireKey(ctx context.Context) error {
	return t.run(ctx, "", func(_ context.Context, s session) error { return s.requireKey() })
}

func (s session) requireKey() error {
	if s.unique {
		return nil
	}
	return fmt.Errorf("%w: table %s has no unique key on %s, so no row can be added safely; make that column its primary key",
		fault.ErrInvalidSequence, s.name, s.columns.Name)
}

// RequireRights returns an error if the claim pool's user may not raise a row. It changes nothing.
func (t *Table) RequireRights(ctx context.Context) error {
	if !t.caches { // such an engine has no users
		return nil
	}
	return t.run(ctx, "", func(ctx context.Context, s session) error {
		value := s.columns.Value
		_, err := s.conn.ExecContext(ctx, "EXPLAIN UPDATE "+s.table+" SET "+value+" = "+value+" WHERE 1 = 0")
		if s.dialect.Classify(err) != dialect.Denied {
			return nil // any other failure says nothing about rights
		}
		return fmt.Errorf("no number can be taken: %w", err)
	})
}
