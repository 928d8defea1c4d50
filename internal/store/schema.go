package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Columns names the sequence table's columns. Code and Min are empty if it has no such column.
type Columns = dialect.Columns

// StandardColumns are the names in a table that is not configured otherwise.
var StandardColumns = Columns{Name: "name", Code: "code", Value: "value", Min: "min", Max: "max", Step: "step"}

// ColumnDefinitions returns the DDL of each column that a new table gets.
func ColumnDefinitions(c Columns) []string {
	definitions := []string{c.Name + " varchar(100) NOT NULL PRIMARY KEY"}
	if c.Code != "" {
		definitions = append(definitions, c.Code+" varchar(5) NOT NULL DEFAULT '"+seqrow.DefaultCode+"'")
	}
	definitions = append(definitions, c.Value+" bigint NOT NULL DEFAULT 0")
	if c.Min != "" {
		definitions = append(definitions, c.Min+" bigint NOT NULL DEFAULT 0")
	}
	return append(definitions,
		fmt.Sprintf("%s bigint NOT NULL DEFAULT %d", c.Max, seqrow.DefaultMax),
		fmt.Sprintf("%s int NOT NULL DEFAULT %d", c.Step, seqrow.DefaultStep))
}

// Create creates the table if it is missing. It looks first, because even
// CREATE TABLE IF NOT EXISTS needs DDL rights.
func (t *Table) Create(ctx context.Context) error {
	t.described.Store(nil)
	return t.Connect(ctx, "", func(ctx context.Context, conn dialect.Conn) error {
		if _, err := t.describe(ctx, conn); t.dialect.Classify(err) != dialect.MissingTable {
			return err
		}
		if err := t.dialect.CreateTable(ctx, conn, t.name, strings.Join(ColumnDefinitions(t.columns), ", ")); err != nil {
			return fmt.Errorf("%w: %w", errCreating, err)
		}
		return nil
	})
}

// DefaultCode returns the code of a row that was given none.
func (t *Table) DefaultCode() string {
	if t.columns.Code == "" {
		return ""
	}
	return seqrow.DefaultCode
}

// SQLToLowerStep returns a statement, for a person to run, that lowers the step of a sequence's rows.
func (t *Table) SQLToLowerStep(sequence string, step int64) string {
	quoted := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	derived := likeEscaper.Replace(sequence) + ":_=%"
	return fmt.Sprintf("UPDATE %s SET %s = %d WHERE %[2]s > %[3]d AND (%s = %s OR %[4]s LIKE %[6]s ESCAPE '!')",
		t.name, t.columns.Step, step, t.columns.Name, quoted(sequence), quoted(derived))
}

// description is what the server said about the table.
type description struct {
	table     string       // the same table on every connection
	key       *dialect.Key // the unique key on the name, if any
	unique    bool         // no two rows can share a name
	rollsBack bool
	// The most that these columns hold, or 0 if they are missing or not for integers.
	valueCapacity, minCapacity, maxCapacity int64

	atOnce dialect.ClaimStatement // nil if the engine or the table allows no such claims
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
	d.atOnce = s.atOnceStatement(d)
	s.described.Store(d)
	return d, nil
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

// descriptionFor returns the table's description. If it has to ask the server, it does so on behalf of the named row.
func (t *Table) descriptionFor(ctx context.Context, name string) (d *description, err error) {
	err = t.run(ctx, name, func(_ context.Context, s session) error {
		d = s.description
		return nil
	})
	return d, err
}

// Learn asks the claim pool about the table on behalf of the named row, unless
// the pool has answered already or the engine has none.
func (t *Table) Learn(ctx context.Context, name string) (err error) {
	if t.caches && t.described.Load() == nil {
		_, err = t.OnClaimPool().descriptionFor(ctx, name)
	}
	return err
}

// Capacity returns the largest max that the table can store and count up to.
func (t *Table) Capacity(ctx context.Context) (most int64, err error) {
	err = t.run(ctx, "", func(_ context.Context, s session) error {
		most = min(s.valueCapacity, cmp.Or(s.maxCapacity, math.MaxInt64))
		return nil
	})
	return most, err
}

// RequireRollback returns an error if a claim on the named row could outlive a rollback.
func (t *Table) RequireRollback(ctx context.Context, name string) error {
	known := t.described.Load()
	if known != nil && known.rollsBack { // Each gapless call asks, so the usual answer must be cheap.
		return nil
	}
	return t.run(ctx, name, func(_ context.Context, s session) error {
		if s.rollsBack {
			return nil
		}
		return fault.Sequence(fault.ErrInvalidSequence, name,
			"is gapless, but table %s cannot roll back; run ALTER TABLE %[1]s ENGINE=InnoDB", s.name)
	})
}

// CommitsWith returns an error if tx could commit a claim without its writes to
// the app's table, or to any table if that is empty.
func (t *Table) CommitsWith(ctx context.Context, tx dialect.Conn, name, records string) error {
	return t.InTx(tx).run(ctx, name, func(ctx context.Context, s session) error {
		err := s.dialect.CommitTogether(ctx, tx, s.table, records)
		if errors.Is(err, dialect.ErrCommitsApart) {
			return fault.Sequence(fault.ErrInvalidSequence, name, "cannot be gapless: %w", err)
		}
		return err
	})
}

// A connection of the app, or another app, may see a different sequence table.
// Two tables that number the same records would give the same numbers.

// SameDatabase reports whether conn sees the sequence table that the claim pool sees. If the
// table's name includes its database, the same server is enough, unless wholeDatabase is set.
func (t *Table) SameDatabase(ctx context.Context, conn dialect.Conn, wholeDatabase bool) (bool, error) {
	if !t.caches { // Such an engine has no claim pool that could differ.
		return true, nil
	}
	serverSuffices := !wholeDatabase && strings.Contains(t.config.Table, ".")
	locate := func(view *Table) (location string, err error) {
		err = view.Connect(ctx, "", func(ctx context.Context, conn dialect.Conn) error {
			location, err = t.dialect.Location(ctx, conn, serverSuffices)
			return err
		})
		return location, err
	}
	apps, err := locate(t.InTx(conn))
	if err != nil {
		return false, err
	}
	pools, err := locate(t.OnClaimPool())
	return err == nil && apps == pools, err
}

// OtherTableWith looks for a second sequence table that has the named row, in the database of the app's
// table named records. It returns "" if there is none. Call it on the app's connection; seesThis says
// whether that connection sees t. If mayBeCopy is returned, the other table may be t on another node.
func (t *Table) OtherTableWith(ctx context.Context, name, records string, seesThis bool) (other string, mayBeCopy bool, err error) {
	err = t.run(ctx, name, func(ctx context.Context, s session) error {
		ownSchema, ownName := dialect.SplitTable(s.table)
		ownSchema, _, _ = strings.Cut(ownSchema, "@") // Vitess may add a tablet type.
		recordsSchema, _ := dialect.SplitTable(records)
		apart := ownSchema != "" && recordsSchema != "" && !strings.EqualFold(ownSchema, recordsSchema)
		candidate := s.name
		if apart && !strings.Contains(s.config.Table, ".") {
			candidate = s.dialect.Quote(recordsSchema) + "." + s.dialect.Quote(ownName)
		} else if seesThis {
			return nil
		}
		table, err := s.dialect.Describe(ctx, s.conn, candidate)
		if column, listed := table.Column(s.config.Columns.Name); !listed || column.Denied || table.View {
			return err
		}
		found, err := s.hasRowIn(ctx, table.Name, name)
		if found {
			other, mayBeCopy = table.Name, table.Name == s.table
		}
		return err
	})
	return other, mayBeCopy, err
}

// RequireNoNamesake refuses a sequence that an app with another search path may keep in
// another schema's sequence table, for the same table of records. perTable says that the
// sequence is named after that table, so no unrelated app has the name by chance.
func (t *Table) RequireNoNamesake(ctx context.Context, name, records string, perTable bool) error {
	// With a schema in its name, the app has chosen the table.
	if !t.dialect.Traits().SearchesSchemas || strings.Contains(t.config.Table, ".") {
		return nil
	}
	return t.run(ctx, name, func(ctx context.Context, s session) error {
		ownSchema, _ := dialect.SplitTable(s.table)
		recordsSchema, _ := dialect.SplitTable(records)
		apart := ownSchema != recordsSchema
		if !apart && !perTable {
			return nil
		}
		namesakes, err := s.dialect.Namesakes(ctx, s.conn, s.table, s.config.Columns.Name, records)
		if err != nil {
			return err
		}
		for _, other := range namesakes {
			mayHaveRow := apart
			if other.Readable {
				if mayHaveRow, err = s.hasRowIn(ctx, other.Name, name); err != nil {
					return err
				}
			}
			if mayHaveRow {
				return fault.Sequence(fault.ErrInvalidSequence, name, "would number %s from %s, while an app with another search_path "+
					"may number it from %s; give every app that writes it the same sequence table, as with WithTable(%q)",
					records, s.table, other.Name, strings.ReplaceAll(other.Name, `"`, ""))
			}
		}
		return nil
	})
}

// hasRowIn reports whether another sequence table has the named row.
func (s session) hasRowIn(ctx context.Context, table, name string) (bool, error) {
	var args []any
	query := "SELECT 1 FROM " + table + " WHERE " + s.nameIn(&args, name) + " LIMIT 1"
	return dialect.One(ctx, s.conn, query, args, new(int))
}
