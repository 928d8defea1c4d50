// Package store reads and writes the sequence table, and names its rows. It
// knows no GORM, and leaves what differs between engines to a dialect.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// The defaults of the standard table.
const (
	DefaultCode = "00000"
	DefaultMax  = 99999999
	DefaultStep = 1000
)

// Columns names the sequence table's columns. Code and Min are empty if it has no such column.
type Columns = dialect.Columns

// StandardColumns are the names in a table that is not configured otherwise.
var StandardColumns = Columns{Name: "name", Code: "code", Value: "value", Min: "min", Max: "max", Step: "step"}

// ColumnDefinitions returns the DDL of each column that a new table gets.
func ColumnDefinitions(c Columns) []string {
	definitions := []string{c.Name + " varchar(100) NOT NULL PRIMARY KEY"}
	if c.Code != "" {
		definitions = append(definitions, c.Code+" varchar(5) NOT NULL DEFAULT '"+DefaultCode+"'")
	}
	definitions = append(definitions, c.Value+" bigint NOT NULL DEFAULT 0")
	if c.Min != "" {
		definitions = append(definitions, c.Min+" bigint NOT NULL DEFAULT 0")
	}
	return append(definitions,
		fmt.Sprintf("%s bigint NOT NULL DEFAULT %d", c.Max, DefaultMax),
		fmt.Sprintf("%s int NOT NULL DEFAULT %d", c.Step, DefaultStep))
}

// Config describes a sequence table and how to reach it.
type Config struct {
	Dialect     dialect.Dialect
	Table       string  // "table" or "database.table", unquoted
	Columns     Columns // unquoted
	Pool        *sql.DB // for claims
	OwnPool     bool    // the table sizes and closes Pool
	JavaInterop bool
	Timeout     time.Duration
}

// Table is a sequence table. It is safe for concurrent use.
type Table struct {
	*state
	via dialect.Conn // if set, statements run here instead of on the claim pool
}

// state is what a Table shares with its views from Via.
type state struct {
	config     Config
	dialect    dialect.Dialect
	name       string // quoted as it was configured
	columns    dialect.Columns
	selectList string

	life  context.Context // ends at Close, and every statement on the pool with it
	close context.CancelFunc

	described atomic.Pointer[description]
	// valueHidden is set for good once the server has failed to report a claim's new value.
	valueHidden atomic.Bool
	seen        rowSet
	blocked     sync.Map      // the names of rows whose last statement met a lock
	lockWaiters chan struct{} // one token for each connection that may wait for such a row
}

// NewTable returns the table that config describes. It sends nothing to the server.
func NewTable(config Config) *Table {
	quote := func(name string) string {
		if name == "" {
			return ""
		}
		return config.Dialect.Quote(name)
	}
	n := config.Columns
	s := &state{
		config: config, dialect: config.Dialect, name: quote(config.Table), lockWaiters: make(chan struct{}, poolSize/2),
		columns: dialect.Columns{Name: quote(n.Name), Code: quote(n.Code), Value: quote(n.Value), Min: quote(n.Min), Max: quote(n.Max), Step: quote(n.Step)},
	}
	if database, name, ok := strings.Cut(config.Table, "."); ok {
		s.name = quote(database) + "." + quote(name)
	}
	s.selectList = selectListOf(s.dialect, s.columns)
	s.life, s.close = context.WithCancel(context.Background())
	if config.OwnPool {
		sizePool(config.Pool)
	}
	return &Table{state: s}
}

// Dialect returns the table's engine.
func (t *Table) Dialect() dialect.Dialect { return t.dialect }

// Caches reports whether numbers may be held in memory.
func (t *Table) Caches() bool { return t.dialect.Traits().Caches }

// Via returns the table as the app's connection or transaction sees it.
func (t *Table) Via(conn dialect.Conn) *Table { return &Table{state: t.state, via: conn} }

// Outside returns the table for use while the app holds conn. That is the claim
// pool's view, unless a statement there would wait for conn.
func (t *Table) Outside(conn dialect.Conn) *Table {
	if t.Caches() {
		return t.pooled()
	}
	return t.Via(conn)
}

// pooled returns the table as the claim pool sees it.
func (t *Table) pooled() *Table { return &Table{state: t.state} }

// Close ends the statements on the claim pool, and closes that if the library opened it.
func (t *Table) Close() error {
	t.close()
	if !t.config.OwnPool {
		return nil
	}
	return t.config.Pool.Close()
}

// description is what the server said about the table.
type description struct {
	table     string       // the same table on every connection
	key       *dialect.Key // the unique key on the name, if any
	unique    bool         // no two rows can share a name
	rollsBack bool
	// The most that these columns hold, or 0 if they are not for integers.
	valueCapacity, maxCapacity int64
	served                     servedRows
	claimStatement             dialect.ClaimStatement // nil if the engine or the table allows none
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
	switch {
	case err != nil:
		return nil, err
	case table == nil || !table.Durable:
		return nil, fmt.Errorf("%w: table %s is temporary or UNLOGGED, so a crash would restart every sequence; use an ordinary table (ALTER TABLE ... SET LOGGED)",
			fault.ErrInvalidSequence, s.name)
	}
	value, _ := table.Column(s.config.Columns.Value)
	most, _ := table.Column(s.config.Columns.Max)
	d := &description{table: table.Name, unique: table.View, rollsBack: table.RollsBack, valueCapacity: value.Capacity, maxCapacity: most.Capacity}
	if i := slices.IndexFunc(table.Keys, func(key dialect.Key) bool {
		return len(key.Columns) == 1 && key.Where == "" && strings.EqualFold(key.Columns[0], s.config.Columns.Name)
	}); i >= 0 {
		d.key, d.unique = &table.Keys[i], true
	}
	if d.key != nil && d.valueCapacity > 0 {
		d.claimStatement = s.dialect.ClaimAtOnce(dialect.SequenceTable{
			Name: d.table, Columns: s.columns, Capacity: d.valueCapacity, MinSteps: claimsPerPass, Returning: s.selectList,
		})
	}
	s.described.Store(d)
	return d, nil
}

// Create creates the table if it is missing. It looks first, because even
// CREATE TABLE IF NOT EXISTS needs DDL rights.
func (t *Table) Create(ctx context.Context) error {
	t.described.Store(nil)
	return t.connect(ctx, "", func(ctx context.Context, conn dialect.Conn) error {
		if _, err := t.describe(ctx, conn); t.dialect.Classify(err) != dialect.MissingTable {
			return err
		}
		return t.dialect.CreateTable(ctx, conn, t.name, strings.Join(ColumnDefinitions(t.columns), ", "))
	})
}

// DefaultCode returns the code of a row that was given none.
func (t *Table) DefaultCode() string {
	if t.columns.Code == "" {
		return ""
	}
	return DefaultCode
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

// SameDatabase reports whether conn sees the table that the claim pool sees.
// With wholeDatabase, a name that includes its database is not enough for that.
func (t *Table) SameDatabase(ctx context.Context, conn dialect.Conn, wholeDatabase bool) (bool, error) {
	if !t.Caches() {
		return true, nil
	}
	serverSuffices := !wholeDatabase && strings.Contains(t.config.Table, ".")
	var locations [2]string
	for i, view := range []*Table{t.Via(conn), t.Outside(conn)} {
		if err := view.connect(ctx, "", func(ctx context.Context, conn dialect.Conn) (err error) {
			locations[i], err = t.dialect.Location(ctx, conn, serverSuffices)
			return err
		}); err != nil {
			return false, err
		}
	}
	return locations[0] == locations[1], nil
}
