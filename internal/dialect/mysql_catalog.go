package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Describe reads information_schema, because SHOW is cut short by sql_select_limit.
func (m *mysql) Describe(ctx context.Context, conn Conn, table string) (*Table, error) {
	server, err := m.settingsOf(ctx, conn)
	if err != nil {
		return nil, err
	}
	database, name := SplitTable(table)
	database = cmp.Or(database, server.database)
	t := &Table{Name: m.Quote(name), Columns: map[string]Column{}, Durable: true}
	if database != "" {
		t.Name = m.Quote(database) + "." + t.Name
	}

	var transactions sql.NullString
	found, err := One(ctx, conn, m.aboutTable(mysqlEngine, t.Name), nil, &transactions)
	if !found {
		return nil, err
	}
	t.View = !transactions.Valid
	t.RollsBack = transactions.String != "NO"
	if err := m.readColumns(ctx, conn, server, t); err != nil {
		return nil, err
	}
	if err := m.readKeys(ctx, conn, t); err != nil {
		return nil, err
	}
	return t, m.readKeyDefinitions(ctx, conn, t)
}

// These queries are for aboutTable.
const (
	mysqlOfTable = " WHERE table_schema = %s AND table_name = %s"
	mysqlEngine  = "SELECT e.transactions FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine" +
		mysqlOfTable
	mysqlColumns = "SELECT column_name, column_type, privileges NOT LIKE '%%select%%'," +
		" character_set_name IN ('ucs2', 'utf16', 'utf16le', 'utf32') FROM information_schema.columns" + mysqlOfTable
	mysqlKeys = "SELECT index_name, non_unique = 0, column_name FROM information_schema.statistics" + mysqlOfTable +
		" AND (non_unique = 0 OR index_type = 'BTREE') ORDER BY index_name, seq_in_index"
	mysqlForeignKeys = "SELECT ordinal_position, column_name, referenced_table_schema, referenced_table_name, referenced_column_name" +
		" FROM information_schema.key_column_usage" + mysqlOfTable +
		" AND referenced_table_name IS NOT NULL AND referenced_table_name <> table_name ORDER BY constraint_name, ordinal_position"
	mysqlInsertTrigger = "SELECT 1 FROM information_schema.triggers" +
		" WHERE event_object_schema = %s AND event_object_table = %s AND event_manipulation = 'INSERT'"
)

var plainName = regexp.MustCompile(`^[\w-]*$`)

// aboutTable writes a table's database and name into a query, which saves the round trip that
// would prepare it. A plain name is a plain string, by which Vitess can route the query.
func (m *mysql) aboutTable(query, table string) string {
	constant := func(name string) string {
		if plainName.MatchString(name) {
			return "'" + name + "'"
		}
		return m.Literal(name)
	}
	database, name := SplitTable(table)
	keyspace, _, _ := strings.Cut(database, "@") // Vitess may name a tablet type too.
	return m.Select(Read{Selects: []string{fmt.Sprintf(query, constant(keyspace), constant(name))}})
}

func (m *mysql) readColumns(ctx context.Context, conn Conn, server mysqlSettings, t *Table) error {
	return Each(ctx, conn, m.aboutTable(mysqlColumns, t.Name), nil, func(rows *sql.Rows) error {
		var name, sqlType string
		var denied, wide sql.NullBool
		if err := rows.Scan(&name, &sqlType, &denied, &wide); err != nil {
			return err
		}
		column := Column{
			Capacity: MaxOfType(sqlType), Length: LengthOfType(sqlType), Respell: respellOf(sqlType),
			Date: sqlType == "date", Zone: server.zone, Truncates: server.truncates, Denied: denied.Bool, WideText: wide.Bool,
		}
		switch {
		case server.mariaDB && column.Date: // MariaDB never rounds a date.
		case server.rounds:
			column.Rounds = precisionOf(sqlType, time.Second)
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

func (m *mysql) readKeys(ctx context.Context, conn Conn, t *Table) error {
	return Each(ctx, conn, m.aboutTable(mysqlKeys, t.Name), nil, func(rows *sql.Rows) error {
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

func (m *mysql) CreateTable(ctx context.Context, conn Conn, table, columns string) error {
	_, err := conn.ExecContext(ctx, createTable(table, columns)+m.Traits().TableOptions)
	return err
}

func (m *mysql) LockedParents(ctx context.Context, conn Conn, table string) (keys []ForeignKey, err error) {
	hasTrigger, err := One(ctx, conn, m.aboutTable(mysqlInsertTrigger, table), nil, new(int))
	if hasTrigger || err != nil {
		return nil, err
	}
	err = Each(ctx, conn, m.aboutTable(mysqlForeignKeys, table), nil, func(rows *sql.Rows) error {
		var position int
		var column, parentDatabase, parent, parentColumn string
		if err := rows.Scan(&position, &column, &parentDatabase, &parent, &parentColumn); err != nil {
			return err
		}
		if position == 1 || keys == nil {
			keys = append(keys, ForeignKey{Parent: m.Quote(parentDatabase) + "." + m.Quote(parent)})
		}
		last := &keys[len(keys)-1]
		last.Columns = append(last.Columns, column)
		last.Key.Columns = append(last.Key.Columns, parentColumn)
		return nil
	})
	return keys, err
}

var (
	firstIdentifier    = regexp.MustCompile(`^` + identifier)
	mysqlTableOptions  = regexp.MustCompile(`(?m)^\).* ENGINE=.*`)
	mysqlNextKey       = regexp.MustCompile("^(?:[^'`]|'[^']*'|`[^`]*`)*?\\bAUTO_INCREMENT=(\\d+)") // outside quotes
	mysqlAutoIncrement = regexp.MustCompile(`^[^']* AUTO_INCREMENT\b`)                              // a quote would open a comment
	mariaDBNextValue   = regexp.MustCompile(`^[^']* DEFAULT \(?nextval\((` + identifier + `(?:\.` + identifier + `)?)\)`)
)

// Issued reads the table's definition, because MySQL 8 lets information_schema be a day old.
func (m *mysql) Issued(ctx context.Context, conn Conn, table, column string) (Issued, error) {
	table = tableName.FindString(table)
	ddl, err := showCreateTable(ctx, conn, table)
	if m.Classify(err) == Denied {
		return Issued{Denied: "the definition of " + table}, nil
	}
	if err != nil {
		return Issued{}, err
	}
	definition := definitionOf(ddl, column)
	if call := mariaDBNextValue.FindStringSubmatch(definition); call != nil {
		return m.issuedBefore(ctx, conn, "sequence "+call[1], "SELECT next_not_cached_value FROM "+call[1]+" LIMIT 1")
	}
	options := mysqlTableOptions.FindString(ddl)
	switch {
	case options == "" && definition != "": // An sql_mode such as ANSI hides the table's options.
		database, name := SplitTable(table)
		const query = "SELECT t.auto_increment FROM information_schema.tables t JOIN information_schema.columns c" +
			" ON c.table_schema = t.table_schema AND c.table_name = t.table_name AND c.extra LIKE '%auto_increment%'" +
			" WHERE t.table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND t.table_name = ? AND c.column_name = ? LIMIT 1"
		return m.issuedBefore(ctx, conn, "the definition of "+table, query, database, name, column)
	case mysqlAutoIncrement.MatchString(definition):
		if next := mysqlNextKey.FindStringSubmatch(options); next != nil {
			return Issued{Last: before(next[1])}, nil
		}
	}
	return Issued{}, nil
}

// issuedBefore runs a query that selects the next key. source names what the query reads, in case that is denied.
func (m *mysql) issuedBefore(ctx context.Context, conn Conn, source, query string, args ...any) (Issued, error) {
	var next sql.NullString
	_, err := One(ctx, conn, query, args, &next)
	if m.Classify(err) == Denied {
		return Issued{Denied: source}, nil
	}
	return Issued{Last: before(next.String)}, err
}

// before returns one less than the number in text, or 0 if text holds no number.
func before(text string) int64 {
	next, _ := strconv.ParseUint(text, 10, 64)
	return int64(min(max(next, 1)-1, math.MaxInt64))
}

// definitionOf returns what follows a column's name in a table's definition.
func definitionOf(ddl, column string) string {
	for line := range strings.Lines(ddl) {
		line = strings.TrimSpace(line)
		name := firstIdentifier.FindString(line)
		if strings.EqualFold(unquote(name), column) {
			return line[len(name):]
		}
	}
	return ""
}

// showCreateTable also works on a view, whose answer has more columns.
func showCreateTable(ctx context.Context, conn Conn, table string) (ddl string, err error) {
	err = Each(ctx, conn, "SHOW CREATE TABLE "+table, nil, func(rows *sql.Rows) error {
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		var ignored sql.RawBytes
		return rows.Scan([]any{&ignored, &ddl, &ignored, &ignored}[:min(len(columns), 4)]...)
	})
	return ddl, err
}

// mysqlSettings are how a connection and its server are set.
type mysqlSettings struct {
	mariaDB     bool
	database    string
	zone        *time.Location // into which the driver converts times
	truncates   time.Duration  // the driver cuts times off to this, as timeTruncate says
	rounds      bool           // the server rounds a time that is too fine for its column
	roundsNanos bool           // the server rounds nanoseconds at least, as MySQL does in any prepared statement
}

// settingsOf asks the server, but only once for each pool.
func (m *mysql) settingsOf(ctx context.Context, conn Conn) (mysqlSettings, error) {
	pool, isPool := conn.(*sql.DB)
	if known, ok := m.settings.Load(pool); ok {
		return known.(mysqlSettings), nil
	}
	const query = "SELECT @@version, DATABASE(), CAST('2000-01-01' AS DATE), CAST(? AS CHAR)," +
		" SECOND(CAST('2000-01-01 00:00:00.9' AS DATETIME)), MICROSECOND(CAST(? AS DATETIME(6))) = 0 LIMIT 1"
	endOfDay := time.Date(2000, 1, 1, 23, 59, 59, 999_999_999, time.UTC)
	var version, database, received sql.NullString
	var rounds, roundsNanos sql.NullBool
	var date any // a time only if the driver parses them
	_, err := One(ctx, conn, query, []any{endOfDay, endOfDay}, &version, &database, &date, &received, &rounds, &roundsNanos)
	if err != nil {
		return mysqlSettings{}, err
	}
	settings := mysqlSettings{
		mariaDB:     strings.Contains(version.String, "MariaDB"),
		database:    database.String,
		zone:        cmp.Or(m.zone, time.UTC),
		rounds:      rounds.Bool,
		roundsNanos: roundsNanos.Bool,
	}
	if clock, err := time.Parse(time.DateTime, received.String); err == nil {
		settings.truncates = time.Minute - clock.Sub(clock.Truncate(time.Minute))
	}
	if parsed, ok := date.(time.Time); ok {
		settings.zone = parsed.Location()
	}
	if !m.identified.Load() {
		err = m.identify(ctx, conn, settings.mariaDB)
	}
	if isPool && err == nil {
		m.settings.Store(pool, settings)
	}
	return settings, err
}

// identify finds out which features the server has. It knows Vitess by a variable
// of its own, since Vitess can be told to report any version.
func (m *mysql) identify(ctx context.Context, conn Conn, mariaDB bool) error {
	variable, has := "@@ddl_strategy", &m.vitess
	if mariaDB {
		variable, has = "@@innodb_snapshot_isolation", &m.snapshotIsolation
	}
	_, err := One(ctx, conn, "SELECT "+variable+" LIMIT 1", nil, new(sql.NullString))
	if err != nil && mysqlCode(err) != mysqlUnknownVariable {
		return err
	}
	has.Store(err == nil)
	m.identified.Store(true)
	return nil
}

func (m *mysql) Location(ctx context.Context, conn Conn, serverSuffices bool) (location string, err error) {
	if !m.identified.Load() {
		if _, err := m.settingsOf(ctx, conn); err != nil {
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

// CommitTogether matters on Vitess, which by default commits shard by shard.
func (m *mysql) CommitTogether(ctx context.Context, tx Conn, sequences, records string) error {
	switch {
	case !m.vitess.Load():
		return nil
	case records == "":
		return requireOneShard(ctx, tx)
	default:
		return requireOneKeyspace(ctx, tx, sequences, records)
	}
}

// requireOneShard refuses a transaction that is allowed to span shards.
func requireOneShard(ctx context.Context, tx Conn) error {
	var mode string
	if _, err := One(ctx, tx, "SELECT @@transaction_mode", nil, &mode); err != nil {
		return err
	}
	if strings.EqualFold(mode, "single") {
		return nil
	}
	return fmt.Errorf("on Vitess the shards of this transaction %w; put transaction_mode='single' in the DSN", ErrCommitsApart)
}

// requireOneKeyspace refuses two tables that the router would not join in one unsharded keyspace.
func requireOneKeyspace(ctx context.Context, tx Conn, sequences, records string) error {
	var plan string
	if _, err := One(ctx, tx, "VEXPLAIN PLAN SELECT 1 FROM "+sequences+" AS a, "+records+" AS b", nil, &plan); err != nil {
		return err
	}
	oneRoute := strings.Count(plan, `"OperatorType"`) == 1
	if oneRoute && strings.Contains(plan, `"Unsharded"`) {
		return nil
	}
	return fmt.Errorf("on Vitess %s and %s %w; keep both in one unsharded keyspace, or remove gapless", sequences, records, ErrCommitsApart)
}

// vitessLocation names the cluster by its primaries. A server's own variables
// would not do, as the router reads them from a shard that it picks at random.
func vitessLocation(ctx context.Context, conn Conn, serverSuffices bool) (string, error) {
	var parts []string
	err := Each(ctx, conn, "SHOW VITESS_TABLETS", nil, func(rows *sql.Rows) error {
		var ignored, role, alias, host, primarySince string
		err := rows.Scan(&ignored, &ignored, &ignored, &role, &ignored, &alias, &host, &primarySince)
		if role == "PRIMARY" {
			parts = append(parts, alias+" "+host+" "+primarySince)
		}
		return err
	})
	slices.Sort(parts)
	var keyspace sql.NullString
	if err == nil && !serverSuffices {
		_, err = One(ctx, conn, "SELECT DATABASE()", nil, &keyspace)
	}
	return strings.Join(append(parts, keyspace.String), "/"), err
}
