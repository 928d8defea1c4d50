package testdb

import (
	"database/sql"
	"errors"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// On Vitess a database is a keyspace, which takes a second to create and drop,
// and only one at a time. So each is emptied after its test, and used again.
var keyspaces struct {
	sync.Mutex
	listed bool
	free   []string
}

var beyondVitess = regexp.MustCompile(`^(CREATE (TRIGGER|USER)|SHOW SESSION STATUS)\b`)

// SkipIfUnsupported skips the test if the server is Vitess, and has no such statement.
func (d *Database) SkipIfUnsupported(t testing.TB, statement string) {
	t.Helper()
	if kind := beyondVitess.FindString(statement); kind != "" && d.vitess {
		t.Skip("Vitess has no", kind)
	}
}

// borrowKeyspace makes d a free keyspace, or else a new one.
func (d *Database) borrowKeyspace(admin *sql.DB) {
	keyspaces.Lock()
	defer keyspaces.Unlock()
	if !keyspaces.listed {
		var err error
		keyspaces.free, err = spareKeyspaces(admin)
		require.NoError(d.t, err)
		keyspaces.listed = true
	}
	if n := len(keyspaces.free); n > 0 {
		d.Name, keyspaces.free = keyspaces.free[n-1], keyspaces.free[:n-1]
	} else {
		d.create(admin)
	}
	pool := d.Open("foreign_key_checks=0")
	pool.SetMaxIdleConns(0)
	shard := d.OpenDSN(d.account.dsn("", d.Name+":0", nil))
	shard.SetMaxIdleConns(0)
	d.t.Cleanup(func() {
		require.NoError(d.t, dropTables(pool, shard), "empty the test's keyspace; is a transaction still open?")
		keyspaces.Lock()
		defer keyspaces.Unlock()
		keyspaces.free = append(keyspaces.free, d.Name)
	})
}

// spareKeyspaces lists those that the package vitess provides.
func spareKeyspaces(admin *sql.DB) (names []string, err error) {
	rows, err := admin.Query("SHOW KEYSPACES LIKE 'seqplugin_spare%'")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}

// dropTables drops views on the keyspace's one shard, since the router cannot find them.
func dropTables(router, shard *sql.DB) error {
	for {
		var table, kind string
		err := router.QueryRow("SHOW FULL TABLES").Scan(&table, &kind)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		quoted := "`" + strings.ReplaceAll(table, "`", "``") + "`"
		if kind == "VIEW" {
			_, err = shard.Exec("DROP VIEW " + quoted)
		} else {
			_, err = router.Exec("DROP TABLE " + quoted)
		}
		if err != nil {
			return err
		}
	}
}
