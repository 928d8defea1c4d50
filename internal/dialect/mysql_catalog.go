package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// mysqlServer is what identify finds out.
type mysqlServer struct {
	mariaDB     bool
	database    string
	zone        *time.Location // into which the driver converts times
	truncates   time.Duration  // the driver cuts times off to this, as timeTruncate says
	rounds      bool           // the server rounds a time that is too fine for its column
	roundsNanos bool           // it rounds nanoseconds at least, as MySQL does in any prepared statement
}

// identify asks which kind of server this is, and how the connection is set.
func (m *mysql) identify(ctx context.Context, conn Conn) (mysqlServer, error) {
	const query = "SELECT @@version, DATABASE(), CAST('2000-01-01' AS DATE), CAST(? AS CHAR)," +
		" SECOND(CAST('2000-01-01 00:00:00.9' AS DATETIME)), MICROSECOND(CAST(? AS DATETIME(6))) = 0 LIMIT 1"
	endOfDay := time.Date(2000, 1, 1, 23, 59, 59, 999_999_999, time.UTC)
	var version, database, received sql.NullString
	var rounds, roundsNanos sql.NullBool
	var date any // a time only if the driver parses them
	_, err := One(ctx, conn, query, []any{endOfDay, endOfDay}, &version, &database, &date, &received, &rounds, &roundsNanos)
	if err != nil {
		return mysqlServer{}, err
	}
	server := mysqlServer{
		mariaDB:     strings.Contains(version.String, "MariaDB"),
		database:    database.String,
		zone:        cmp.Or(m.zone, time.UTC),
		rounds:      rounds.Bool,
		roundsNanos: roundsNanos.Bool,
	}
	if clock, err := time.Parse(time.DateTime, received.String); err == nil {
		server.truncates = time.Minute - clock.Sub(clock.Truncate(time.Minute))
	}
	if parsed, ok := date.(time.Time); ok {
		server.zone = parsed.Location()
	}
	if !m.identified.Load() && !server.mariaDB {
		if err := m.askIfVitess(ctx, conn); err != nil {
			return mysqlServer{}, err
		}
	}
	m.identified.Store(true)
	if !server.mariaDB {
		return server, nil
	}
	known, err := One(ctx, conn, "SHOW VARIABLES LIKE 'innodb_snapshot_isolation'", nil, new(string), new(string))
	m.snapshotIsolation.Store(known)
	return server, err
}

// Describe reads information_schema, because SHOW is cut short by sql_select_limit.
func (m *mysql) Describe(ctx context.Context, conn Conn, table string) (*Table, error) {
	server, err := m.identify(ctx, conn)
	if err != nil {
		return nil, err
	}
	database, name := SplitTable(table)
	database = cmp.Or(database, server.database)
	t := &Table{Name: m.Quote(name), Columns: map[string]Column{}, Durable: true}
	if database != "" {
		t.Name = m.Quote(database) + "." + t.Name
	}
	keyspace, _, _ := strings.Cut(database, "@") // Vitess may name a tablet type too
	which := []any{keyspace, name}

	var transactions sql.NullString
	found, err := One(ctx, conn, m.whole(mysqlEngine), which, &transactions)
	if !found {
		return nil, err
	}
	t.View = !transactions.Valid
	t.RollsBack = transactions.String != "NO"
	if err := m.readColumns(ctx, conn, which, server, t); err != nil {
		return nil, err
	}
	if err := m.readKeys(ctx, conn, which, t); err != nil {
		return nil, err
	}
	return t, m.readKeyDefinitions(ctx, conn, t)
}

const (
	mysqlOfTable = " WHERE table_schema = ? AND table_name = ?"
	mysqlEngine  = "SELECT e.transactions FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine" +
		mysqlOfTable
	mysqlColumns = "SELECT column_name, column_type, privileges NOT LIKE '%select%' FROM information_schema.columns" + mysqlOfTable
	mysqlKeys    = "SELECT index_name, non_unique = 0, column_name FROM information_schema.statistics" + mysqlOfTable +
		" AND (non_unique = 0 OR index_type = 'BTREE') ORDER BY index_name, seq_in_index"
)

// whole returns a query whose result sql_select_limit does not cut short.
func (m *mysql) whole(query string) string { return m.Select(Read{Selects: []string{query}}) }

func (m *mysql) readColumns(ctx context.Context, conn Conn, which []any, server mysqlServer, t *Table) error {
	return Each(ctx, conn, m.whole(mysqlColumns), which, func(rows *sql.Rows) error {
		var name, sqlType string
		var denied sql.NullBool
		if err := rows.Scan(&name, &sqlType, &denied); err != nil {
			return err
		}
		column := Column{
			Capacity: MaxOfType(sqlType), Length: LengthOfType(sqlType), Respell: RespellOf(sqlType),
			Date: sqlType == "date", Zone: server.zone, Truncates: server.truncates, Denied: denied.Bool,
		}
		switch {
		case server.mariaDB && column.Date: // it never rounds a date
		case server.rounds:
			column.Rounds = PrecisionOf(sqlType, time.Second)
		case server.roundsNanos:
			column.Rounds = time.Microsecond
		}
		if strings.HasSuffix(sqlType, "text") || strings.HasSuffix(sqlType, "blob") {
			column.KeyLength = "(191)"
		}
		t.Columns[strings.ToLower(name)] = column
		return nil
	})
}

func (m *mysql) readKeys(ctx context.Context, conn Conn, which []any, t *Table) error {
	return Each(ctx, conn, m.whole(mysqlKeys), which, func(rows *sql.Rows) error {
		var key, column sql.NullString
		var unique bool
		if err := rows.Scan(&key, &unique, &column); err != nil {
			return err
		}
		t.addKeyColumn(Key{Name: key.String, Primary: key.String == "PRIMARY"}, unique, column.String)
		return nil
	})
}

// readKeyDefinitions puts the keys in the order of the table's definition, and notes what only that definition tells.
func (m *mysql) readKeyDefinitions(ctx context.Context, conn Conn, t *Table) error {
	if !slices.ContainsFunc(t.Keys, func(key Key) bool { return !key.Primary }) {
		return nil
	}
	ddl, err := showCreateTable(ctx, conn, t.Name)
	if m.Classify(err) == Denied { // the user has rights on some columns only
		return nil
	}
	ddl = strings.NewReplacer("`", "", `"`, "").Replace(ddl)
	place := func(key Key) int { return strings.Index(ddl, "UNIQUE KEY "+key.Name+" ") } // -1 for the primary key
	slices.SortStableFunc(t.Keys, func(a, b Key) int { return place(a) - place(b) })
	for i, key := range t.Keys {
		if at := place(key); at >= 0 {
			line, _, _ := strings.Cut(ddl[at:], "\n")
			t.Keys[i].Invisible, t.Keys[i].OnPrefix = invisibleKey.MatchString(line), prefixLength.MatchString(line)
		}
	}
	return err
}

var (
	invisibleKey = regexp.MustCompile(`( INVISIBLE \*/| IGNORED),?$`) // as MySQL and MariaDB say it
	prefixLength = regexp.MustCompile(`\(\d+\)`)
)

// capacity is checked at each read because a lax sql_mode clamps a larger value without an error.
func (*mysql) capacity(result *sql.Rows) (int64, bool) {
	columns, err := result.ColumnTypes()
	if err != nil { // the result is closed, which its Scan reports
		return 0, false
	}
	name := columns[0].DatabaseTypeName() // empty if a wrapping driver hides it
	if strings.HasSuffix(name, "DECIMAL") {
		precision, scale, _ := columns[0].DecimalSize()
		name = fmt.Sprintf("decimal(%d,%d)", precision, scale)
	}
	return MaxOfType(name), name != ""
}

func (m *mysql) CreateTable(ctx context.Context, conn Conn, table, columns string) error {
	_, err := conn.ExecContext(ctx, createTable(table, columns)+m.Traits().TableOptions)
	return err
}

func (m *mysql) Location(ctx context.Context, conn Conn, serverSuffices bool) (location string, err error) {
	if !m.identified.Load() {
		if _, err := m.identify(ctx, conn); err != nil {
			return "", err
		}
	}
	if m.vitess.Load() {
		return vitessLocation(ctx, conn, serverSuffices)
	}
	parts := "@@hostname, @@port, @@server_id, @@datadir"
	if !serverSuffices {
		parts += ", DATABASE()"
	}
	_, err = One(ctx, conn, "SELECT CONCAT_WS('/', "+parts+") LIMIT 1", nil, &location)
	return location, err
}
