//go:build torture

package torture

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/relay"
)

const (
	lostCommits = "lost replies to COMMIT"
	heldLocks   = "held row locks"

	errUnknownConnection = 1094
)

// A fault strikes, and returns how to end it.
type fault struct {
	name   string
	strike func(*run) (heal func())
}

// Faults that overlap strike in this order and heal in reverse, so that none
// stands in the way of setting up or ending another.
var (
	// Blows are over at once. What they show depends on the calls in flight, so they strike more often.
	blows = []fault{
		{"lost replies to claims", func(r *run) func() { return r.loseReplies(1+r.rng.IntN(12), r.engine.claimText) }},
		{lostCommits, func(r *run) func() { return r.loseReplies(1+r.rng.IntN(6), "COMMIT") }},
		{"lost replies to INSERT", func(r *run) func() { return r.loseReplies(1+r.rng.IntN(6), "INSERT") }},
		{"killed connections", (*run).killConnections},
		{"kill -9 of a worker", (*run).killWorker},
		{"step change", (*run).changeStep},
	}
	spells = []fault{
		{"max change", (*run).lowerMax},
		{"read-only spell", (*run).makeReadOnly},
		{heldLocks, (*run).holdRowLocks},
		{"slow link", (*run).slowLink},
		{"black hole", (*run).stallLink},
		{"cut link", (*run).cutLink},
		{"crash of the server", (*run).crashServer},
	}
	faults = slices.Concat(blows, spells)

	// Hardships strike alone, and the workers must get cached numbers while they last.
	hardships = []fault{
		{"host that falls silent", (*run).silenceHost},
		{"link that stays slow", (*run).slowLinkAfterHiccup},
	}

	// The opening leaves nothing to chance: even a short run sees waits on the
	// server, and retries after an unknown outcome.
	opening = []fault{
		{lostCommits, func(r *run) func() { return r.loseReplies(30, "COMMIT") }},
		{heldLocks, (*run).holdRowLocks},
	}
)

func nothingToHeal() {}

func (r *run) loseReplies(n int, containing string) func() {
	r.relay.LoseReplies(n, containing)
	require.True(r.t, eventually(func() bool { return r.relay.RepliesToLose() == 0 }), "no %s came by", containing)
	return nothingToHeal
}

func (r *run) killConnections() func() {
	var sessions []int64
	require.NoError(r.t, r.admin.Raw(r.engine.sessions).Scan(&sessions).Error)
	require.NotEmpty(r.t, sessions)
	conn, err := r.db.SQL.Conn(r.t.Context())
	require.NoError(r.t, err)
	defer conn.Close()
	for _, id := range sessions {
		_, err := conn.ExecContext(r.t.Context(), fmt.Sprintf(r.engine.kill, id))
		if !errors.Is(err, &mysql.MySQLError{Number: errUnknownConnection}) {
			require.NoError(r.t, err)
		}
	}
	return nothingToHeal
}

func (r *run) killWorker() func() {
	slot := veterans + r.rng.IntN(workers-veterans)
	r.live[slot].kill()
	return func() { r.live[slot] = r.spawn() }
}

func (r *run) changeStep() func() {
	r.db.Exec("UPDATE t_sequence SET step = ? WHERE name = ?", pick(r.rng, 1, 7, 100, 1000, 5000), pick(r.rng, keys, tickets, floored))
	return nothingToHeal
}

// lowerMax leaves so little room that workers meet a short last block and the end.
func (r *run) lowerMax() func() {
	name := pick(r.rng, unfloored...)
	r.db.Exec("UPDATE t_sequence SET max = value + ? WHERE name = ?", pick(r.rng, 0, 1, 13, 777), name)
	lowered := r.db.Int("SELECT max FROM t_sequence WHERE name = ?", name)
	return func() {
		r.checker.Ceiling(Ceiling{Sequence: name, Max: lowered, Until: time.Now()})
		r.db.Exec("UPDATE t_sequence SET max = ? WHERE name = ?", highMax, name)
	}
}

func (r *run) makeReadOnly() func() {
	r.execAll(r.engine.readOnly)
	return func() { r.execAll(r.engine.writable) }
}

// holdRowLocks locks the row of one gapless counter and of one cached counter.
func (r *run) holdRowLocks() func() {
	ctx := context.Background()
	conn, err := r.db.SQL.Conn(ctx)
	require.NoError(r.t, err)
	_, err = conn.ExecContext(ctx, "BEGIN")
	require.NoError(r.t, err)
	for _, name := range []string{pick(r.rng, counterOf(invoices, 1), counterOf(accounts, 1), drafts), pick(r.rng, sequences...)} {
		_, err = conn.ExecContext(ctx, r.db.Engine.Bind("SELECT value FROM t_sequence WHERE name = ? FOR UPDATE"), name)
		require.NoError(r.t, err)
	}
	// Hanging up frees the locks, and unlike ROLLBACK works if the server was killed meanwhile.
	return func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
}

// slowLink's longest delay makes claims commit after their callers gave up.
func (r *run) slowLink() func() {
	r.relay.SetDelay(pick(r.rng, claimTimeout/10, claimTimeout/2, claimTimeout*3/2))
	return r.relay.Restore
}

// slowLinkAfterHiccup costs every claim its connection, and then lets no claim on a new one end within the time-out.
func (r *run) slowLinkAfterHiccup() func() {
	r.relay.SetDelay(claimTimeout * 7 / 5)
	time.Sleep(3 * claimTimeout)
	r.relay.SetDelay(claimTimeout / 4)
	r.awaitEach("claim on a slow link", succeededAt(time.Now(), uncachedDraws, scopedBatches))
	return r.relay.Restore
}

// silenceHost starts a worker whose host loses its network in a claim for many scopes. The server's sockets stay open.
func (r *run) silenceHost() func() {
	link := relay.Start(r.t, r.db.Addr)
	link.SilenceAfter("UPDATE")
	doomed := r.spawnVia(link, scopedBatches)
	require.True(r.t, eventually(link.Stalled), "no claim came by")
	silent := time.Now()
	r.awaitEach("go on beside a silent host", succeededAt(silent, scopedBatches))
	assert.Less(r.t, time.Since(silent), 14*time.Second, "the workers went on only once the server had hung up on the silent host")
	return func() {
		doomed.kill()
		link.Cut()
	}
}

func (r *run) stallLink() func() {
	r.relay.Stall()
	return r.relay.Restore
}

func (r *run) cutLink() func() {
	r.relay.Cut()
	return r.relay.Restore
}

func (r *run) crashServer() func() {
	r.server.Kill()
	r.checker.Crash(time.Now())
	return func() { require.NoError(r.t, r.server.Restart()) }
}
