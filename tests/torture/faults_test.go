//go:build torture

package torture

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

const errUnknownConnection = 1094

// A fault strikes, and returns how to end it.
type fault struct {
	name   string
	strike func(*run) (heal func())
}

// Faults that overlap strike in this order and heal in reverse, so that none
// stands in the way of setting up or ending another.
var faults = []fault{
	{"lost replies", (*run).loseReplies},
	{"killed connections", (*run).killConnections},
	{"kill -9 of a worker", (*run).killWorker},
	{"step change", (*run).changeStep},
	{"max change", (*run).lowerMax},
	{"read-only spell", (*run).makeReadOnly},
	{"held row lock", (*run).holdRowLock},
	{"slow link", (*run).slowLink},
	{"black hole", (*run).stallLink},
	{"cut link", (*run).cutLink},
	{"kill -9 of the server", (*run).killServer},
}

func nothingToHeal() {}

func pick[T any](r *run, choices ...T) T { return choices[r.rng.IntN(len(choices))] }

func (r *run) loseReplies() func() {
	r.relay.LoseReplies(1+r.rng.IntN(20), "LAST_INSERT_ID")
	require.True(r.t, eventually(func() bool { return r.relay.RepliesToLose() == 0 }), "no claim came by")
	return nothingToHeal
}

func (r *run) killConnections() func() {
	rows, err := r.db.SQL.Query("SELECT id FROM information_schema.processlist WHERE user = ?", workerUser)
	require.NoError(r.t, err)
	defer rows.Close()
	killed := 0
	for rows.Next() {
		var id int64
		require.NoError(r.t, rows.Scan(&id))
		_, err := r.db.SQL.Exec(fmt.Sprintf("KILL %d", id))
		if !errors.Is(err, &mysql.MySQLError{Number: errUnknownConnection}) {
			require.NoError(r.t, err)
			killed++
		}
	}
	require.NoError(r.t, rows.Err())
	require.Positive(r.t, killed)
	return nothingToHeal
}

func (r *run) killWorker() func() {
	slot := veterans + r.rng.IntN(workers-veterans)
	r.live[slot].kill()
	return func() { r.live[slot] = r.spawn() }
}

func (r *run) changeStep() func() {
	r.db.Exec("UPDATE t_sequence SET step = ? WHERE name = ?", pick(r, 1, 7, 100, 1000, 5000), pick(r, orders, tickets))
	return nothingToHeal
}

// lowerMax leaves so little room that workers meet a short last block and the end.
func (r *run) lowerMax() func() {
	name := pick(r, sequences...)
	r.db.Exec("UPDATE t_sequence SET max = value + ? WHERE name = ?", pick(r, 0, 1, 13, 777), name)
	lowered := r.db.Int("SELECT max FROM t_sequence WHERE name = ?", name)
	return func() {
		r.evidence.Ceilings = append(r.evidence.Ceilings, Ceiling{Sequence: name, Max: lowered, Until: time.Now()})
		r.db.Exec("UPDATE t_sequence SET max = ? WHERE name = ?", highMax, name)
	}
}

func (r *run) makeReadOnly() func() {
	r.db.Exec("SET GLOBAL read_only = ON")
	return func() { r.db.Exec("SET GLOBAL read_only = OFF") }
}

func (r *run) holdRowLock() func() {
	ctx := context.Background()
	conn, err := r.db.SQL.Conn(ctx)
	require.NoError(r.t, err)
	_, err = conn.ExecContext(ctx, "BEGIN")
	require.NoError(r.t, err)
	var value int64
	require.NoError(r.t, conn.QueryRowContext(ctx, "SELECT value FROM t_sequence WHERE name = ? FOR UPDATE", pick(r, sequences...)).Scan(&value))
	// Hanging up frees the lock, and unlike ROLLBACK works if the server was killed meanwhile.
	return func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
}

// slowLink's longest delay makes claims commit after their callers gave up.
func (r *run) slowLink() func() {
	r.relay.SetDelay(pick(r, claimTimeout/10, claimTimeout/2, claimTimeout*3/2))
	return r.relay.Restore
}

func (r *run) stallLink() func() {
	r.relay.Stall()
	return r.relay.Restore
}

func (r *run) cutLink() func() {
	r.relay.Cut()
	return r.relay.Restore
}

func (r *run) killServer() func() {
	r.server.Kill()
	return func() { require.NoError(r.t, r.server.Restart()) }
}
