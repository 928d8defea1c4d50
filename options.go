package seqplugin

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Option configures [New] or [NewAllocator].
type Option func(*config) error

type config struct {
	alloc      alloc.Config
	store      store.Config
	timeFloors []alloc.Use
	tags       model.Tags
	cipher     *format.Cipher // nil without a secret
}

// newConfig applies opts. Even with an error, the config is safe to use.
func newConfig(opts []Option) (config, error) {
	c := config{
		alloc: alloc.Config{Counter: counter.Config{Timeout: 5 * time.Second, Prefetch: true, Grow: true}, Location: time.Local},
		store: store.Config{
			Dialect: dialect.MySQL(), Table: Sequence{}.TableName(), Columns: store.StandardColumns,
			Timeout: 5 * time.Second, AppTimeout: 30 * time.Second,
		},
	}
	for _, opt := range opts {
		if opt == nil {
			return c, errors.New("seqplugin: an option is nil; leave it out")
		}
		err := opt(&c)
		if fault.IsRefusal(err) {
			return c, err // it names the library already
		}
		if err != nil {
			return c, fmt.Errorf("seqplugin: %w", err)
		}
	}
	return c, nil
}

// WithPostgres tells [NewAllocator] that its database is PostgreSQL, through pgx
// or lib/pq. Prefer pgx: lib/pq does not end a read on a silent link, whatever the
// time-out. A plugin goes by GORM's dialector, and ignores this option.
func WithPostgres() Option {
	return func(c *config) error {
		c.store.Dialect = dialect.Postgres()
		return nil
	}
}

// WithTable names the sequence table, as "table", "database.table" on MySQL or "schema.table" on PostgreSQL. The
// default is t_sequence. Create any other with [Plugin.Setup], since the [Sequence] model knows only the default.
func WithTable(name string) Option {
	return func(c *config) error {
		parts := strings.Split(name, ".")
		for i := range parts {
			parts[i] = identifier(parts[i])
		}
		if len(parts) > 2 || slices.Contains(parts, "") {
			return fmt.Errorf(`WithTable got %q; pass "table" or "database.table"`, name)
		}
		c.store.Table = strings.Join(parts, ".")
		return nil
	}
}

// WithColumns names the sequence table's columns where they are not standard.
func WithColumns(columns Columns) Option {
	return func(c *config) error {
		n := columns.names()
		if slices.Contains([]string{n.Name, n.Value, n.Max, n.Step}, "") {
			return errors.New("WithColumns got NoColumn for Name, Value, Max or Step; only Code and Min may be missing")
		}
		seen := map[string]bool{}
		for _, name := range []string{n.Name, n.Code, n.Value, n.Min, n.Max, n.Step} {
			name = strings.ToLower(name)
			if name != "" && seen[name] {
				return fmt.Errorf("WithColumns uses column %q twice; give each setting its own", name)
			}
			seen[name] = true
		}
		c.store.Columns = n
		return nil
	}
}

func (c Columns) names() store.Columns {
	pick := func(given, standard string) string {
		given = identifier(given)
		if given == NoColumn {
			return ""
		}
		return cmp.Or(given, standard)
	}
	standard := store.StandardColumns
	return store.Columns{
		Name: pick(c.Name, standard.Name), Code: pick(c.Code, standard.Code), Value: pick(c.Value, standard.Value),
		Min: pick(c.Min, standard.Min), Max: pick(c.Max, standard.Max), Step: pick(c.Step, standard.Step),
	}
}

// identifier drops the spaces and quotes that people put around a name.
func identifier(name string) string {
	name = strings.TrimSpace(name)
	for _, quote := range []string{"`", `"`} {
		rest, opens := strings.CutPrefix(name, quote)
		inner, closes := strings.CutSuffix(rest, quote)
		if opens && closes {
			return inner
		}
	}
	return name
}

// WithClaimPool makes claims on pool, which must reach the primary, have
// autocommit on, and not be a bounded pool that transactions also use. The
// caller closes it. By default a plugin opens a small pool from GORM's DSN.
// Behind a pooler such as PgBouncer, give it a user, an alias or a direct port of
// its own. SQLite has no use for this option and ignores it.
//
// If GORM was given a Conn, db.Use asks for this option. The exception is a *sql.DB
// on MySQL with no limit on its connections, which claims then share.
//
// On MySQL the plugin's own pool sets autocommit=1, innodb_lock_wait_timeout=1,
// lock_wait_timeout=1 and charset=utf8mb4. Any other pool must not chain transactions,
// and costs one more statement for each claim, which checks its settings.
func WithClaimPool(pool *sql.DB) Option {
	return func(c *config) error {
		if pool == nil {
			return errors.New("WithClaimPool got nil; pass an open *sql.DB")
		}
		c.store.Pool = pool
		return nil
	}
}

// WithTimeout bounds each wait for a number, for a gapless counter's lock, and for an
// answer on the pool for claims. The default is 5 seconds, but 30 for that lock, whose
// writers take turns. A claim on a slow link goes on after its callers have given up.
func WithTimeout(d time.Duration) Option {
	return func(c *config) error {
		if d <= 0 {
			return fmt.Errorf("WithTimeout got %v; pass a positive duration", d)
		}
		c.alloc.Counter.Timeout, c.store.Timeout, c.store.AppTimeout = d, d, d
		return nil
	}
}

// WithObserver calls observe with each [Event], in order, on a goroutine that
// no caller waits for. A panic in it is ignored, and events are dropped while
// it is more than 1,024 behind, so take totals from Stats. Close waits for it
// to catch up, but no longer than [WithTimeout].
func WithObserver(observe func(Event)) Option {
	return func(c *config) error {
		if observe == nil {
			return errors.New("WithObserver got nil; pass a function")
		}
		c.alloc.Observer = func(e alloc.Event) {
			observe(Event{Kind: EventKind(e.Kind), Name: e.Name, First: e.First, Last: e.Last, Duration: e.Duration, Err: e.Err})
		}
		return nil
	}
}

// WithLocation sets the time zone of printed dates and of periods. The default
// is the process's zone, so set it if processes may run in different zones.
func WithLocation(location *time.Location) Option {
	return func(c *config) error {
		if location == nil {
			return errors.New("WithLocation got nil; pass a zone such as time.UTC")
		}
		c.alloc.Location = location
		return nil
	}
}

// WithClock replaces time.Now as the source of dates, for tests. It must be
// safe for concurrent use. Time-outs keep to real time.
func WithClock(now func() time.Time) Option {
	return func(c *config) error {
		if now == nil {
			return errors.New("WithClock got nil; pass a function such as time.Now")
		}
		c.alloc.Clock, c.store.Clock = now, now
		return nil
	}
}

// WithJavaInterop skips one step before each claim. A table taken over from the
// Java library mysql-sequence-generator needs it, because that library uses the
// step above the stored value. Other tables would only lose numbers to it.
func WithJavaInterop() Option {
	return func(c *config) error {
		c.alloc.JavaInterop, c.store.JavaInterop = true, true
		return nil
	}
}

// WithoutPrefetch claims only when a caller needs a number. A restart then loses
// fewer numbers, but some callers wait for the database.
func WithoutPrefetch() Option {
	return func(c *config) error {
		c.alloc.Counter.Prefetch = false
		return nil
	}
}

// WithFixedStep stops claims from growing under load. A claim is then one step,
// or as many as the waiting callers need. Use it to bound the size of gaps.
func WithFixedStep() Option {
	return func(c *config) error {
		c.alloc.Counter.Grow = false
		return nil
	}
}

// WithoutCycle makes every sequence return [ErrExhausted] at its max instead of
// wrapping, whatever its tags say.
func WithoutCycle() Option {
	return func(c *config) error {
		c.alloc.NoCycle = true
		return nil
	}
}

// WithTimeFloor gives the named sequences, with their derived rows, what the tag
// option timefloor gives: each claim first lifts the row to the database's clock,
// counted in microseconds since 2026. No number then repeats after a failover, a
// restore or a crash that loses commits, once the old primary has stopped and the
// clock has passed the highest number issued.
//
// Such numbers have 14 to 16 digits and never wrap, so the row's max must be at
// least 2^53-1. Give the floor to every process that uses the sequence. On SQLite
// the clock is the plugin's, as set by [WithClock].
func WithTimeFloor(names ...string) Option {
	return func(c *config) error {
		if len(names) == 0 {
			return errors.New("WithTimeFloor got no name; pass the sequences that get the floor")
		}
		for _, name := range names {
			name = strings.TrimSpace(name)
			if name == "" || seqrow.IDOf(name).Base != "" {
				return fmt.Errorf("WithTimeFloor got %.100q; pass the name of a sequence, which covers its derived rows", name)
			}
			own := alloc.Use{Label: "WithTimeFloor", Sequence: name, TimeFloor: true}
			derived := own
			derived.Derived = true
			c.timeFloors = append(c.timeFloors, own, derived)
		}
		return nil
	}
}

// WithSecret gives the secret for tags with the scramble option: 16 or more random
// bytes. The plugin keeps only a key that is derived from them.
//
// A sequence can never change its secret, since another would repeat its codes. The
// sequence table keeps a fingerprint of it, and a process with another secret, with
// none, or with one that is too short gets [ErrInvalidSequence]. So does one whose
// tag has another alphabet, number of scopes, reset or fiscal than the sequence began with.
func WithSecret(secret []byte) Option {
	cipher, err := model.NewCipher(secret)
	return func(c *config) error {
		c.cipher = cipher
		return err
	}
}
