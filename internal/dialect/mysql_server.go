package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"
)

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
