package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"
)

// OpenPool shares the app's pool only if that is unbounded. Otherwise transactions
// could hold every connection while they wait for a claim that needs one.
func (m *mysql) OpenPool(app Source) (*sql.DB, bool, error) {
	switch {
	case app.DSN != "":
		pool, err := m.openOwnPool(app)
		return pool, true, err
	case app.Pool == nil:
		return nil, false, errWrappedPool
	case app.Pool.Stats().MaxOpenConnections > 0:
		return nil, false, errors.New("GORM was given a bounded pool, on which claims could wait for ever")
	default:
		return app.Pool, false, nil
	}
}

func (m *mysql) openOwnPool(app Source) (*sql.DB, error) {
	config, err := gomysql.ParseDSN(app.DSN)
	if err != nil {
		return nil, err
	}
	config.ClientFoundRows = false // a value that a lax server clamped must count as unchanged
	config.Params = withClaimSettings(config.Params)
	config.Params["charset"] = "utf8mb4" // last in the DSN, so it overrules the app's
	config.Collation = ""
	m.ownPool = true
	m.zone = config.Loc
	return sql.Open(app.DriverName, config.FormatDSN())
}

// claimSettings are those of the library's own pool. A short lock wait frees the
// connection for other sequences between retries. The server ends a connection that
// is silent for longer than the pool keeps any, and so frees the rows of a dead host.
var claimSettings = map[string]string{
	"autocommit": "1", "innodb_lock_wait_timeout": "1", "lock_wait_timeout": "1", "wait_timeout": "15",
}

// withClaimSettings returns the variables of the app's DSN, overruled by claimSettings.
func withClaimSettings(apps map[string]string) map[string]string {
	params := maps.Clone(claimSettings)
	for name, value := range apps {
		variable := strings.ToLower(name[strings.LastIndexAny(name, "@. ")+1:]) // also of @@session.autocommit
		if _, overruled := claimSettings[variable]; !overruled {
			params[name] = value
		}
	}
	return params
}

// autocommits is false on a connection that is left in a transaction, as it is
// after each commit under CHAIN. It is never part of a write, since a replica
// that replays statements would test its own settings.
const autocommits = "SELECT @@autocommit = 1 AND @@completion_type <> 'CHAIN'"

func (m *mysql) RequireAutocommit(ctx context.Context, conn Conn) error {
	return m.checkAutocommit(ctx, conn, Read{Selects: []string{autocommits}})
}

// checkAutocommit runs a read that selects autocommits, unless the pool is known to commit.
func (m *mysql) checkAutocommit(ctx context.Context, conn Conn, read Read) error {
	if m.ownPool {
		return nil
	}
	var on bool
	found, err := One(ctx, conn, m.Select(read), nil, &on)
	switch {
	case err != nil:
		return err
	case !found:
		return sql.ErrNoRows
	case !on:
		return ErrNoAutocommit
	}
	return nil
}

func (m *mysql) Update(ctx context.Context, conn Conn, u Update) (int64, int64, error) {
	// On the app's pool this also does the waiting, which an UPDATE cannot bound.
	ofTheRow := autocommits + " FROM " + u.Table + " WHERE " + u.Row
	err := m.checkAutocommit(ctx, conn, Read{Selects: []string{ofTheRow}, Lock: Exclusive, Wait: u.Wait})
	if errors.Is(err, sql.ErrNoRows) {
		return 0, 0, nil
	}
	if err != nil {
		return 0, 0, err
	}
	result, err := conn.ExecContext(ctx, u.statement("LAST_INSERT_ID("+u.NewValue+")"))
	changed, err := rowsChanged(result, err)
	if err != nil {
		return 0, 0, err
	}
	value, _ := result.LastInsertId() // a trigger or a proxy may hide it
	return value, changed, nil
}

// catchUpSettings make a read wait for the cluster. A server knows at most one of them.
var catchUpSettings = []struct{ name, value string }{
	{"wsrep_sync_wait", "1"},
	{"group_replication_consistency", "'BEFORE'"},
}

// RereadIfLagging makes a node of Galera or of Group Replication apply its backlog.
func (m *mysql) RereadIfLagging(ctx context.Context, conn Conn, read func() error) error {
	if m.vitess.Load() {
		return nil // each shard has one primary
	}
	for _, setting := range catchUpSettings {
		_, err := conn.ExecContext(ctx, "SET @seqplugin_was = @@"+setting.name+", SESSION "+setting.name+" = "+setting.value)
		if mysqlCode(err) == mysqlUnknownVariable {
			continue
		}
		if err != nil {
			return err
		}
		err = read()
		_, resetErr := conn.ExecContext(ctx, "SET SESSION "+setting.name+" = @seqplugin_was")
		return cmp.Or(resetErr, err)
	}
	return nil
}
