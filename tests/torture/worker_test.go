//go:build torture

package torture

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"go.uber.org/goleak"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
)

const (
	orders   = "orders"   // primary keys, taken by Create
	tickets  = "tickets"  // taken by every drawing call
	uncached = "uncached" // step 1: each success proves that the server was reached

	code           = "007"
	claimTimeout   = 500 * time.Millisecond
	insertTimeout  = 3 * time.Second
	errDuplicateID = 1062
)

var sequences = []string{orders, tickets, uncached}

// A job tells a worker process what to do.
type job struct {
	ID   int
	DSN  string
	Seed uint64
}

// A message is one line of a worker's output. One of its fields is set.
type message struct {
	Draw    *Draw    `json:",omitempty"`
	Claimed string   `json:",omitempty"` // the sequence of a successful claim
	Closed  *closing `json:",omitempty"`
}

type closing struct{ Goroutines string }

type order struct {
	ID int64 `gorm:"primaryKey;autoIncrement:false" seq:"orders"`

	numbered func(id int64)
}

// BeforeCreate sees the number even if the insert then fails or is rolled back.
func (o *order) BeforeCreate(*gorm.DB) error {
	o.numbered(o.ID)
	return nil
}

type worker struct {
	job
	db  *gorm.DB
	seq *seqplugin.Plugin

	mu  sync.Mutex
	out *json.Encoder // unbuffered, so that kill -9 loses only the calls in flight
}

// work is a worker process. It draws numbers until a byte arrives on its input,
// and exits only when the input ends, so that a leaked connection can be seen.
func work(j job) error {
	w := &worker{job: j, out: json.NewEncoder(os.Stdout)}
	if err := w.connect(); err != nil {
		return err
	}
	stop := make(chan struct{})
	var loops sync.WaitGroup
	for i, act := range []func(*rand.Rand, *Draw) error{w.insert, w.insertInTransaction, w.burst, w.batch, w.text, w.single} {
		loops.Go(func() { w.repeat(act, rand.New(rand.NewPCG(j.Seed, uint64(i))), stop) })
	}
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return err
	}
	close(stop)
	loops.Wait()
	if err := w.disconnect(); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func (w *worker) connect() (err error) {
	if err := mysqldriver.SetLogger(&mysqldriver.NopLogger{}); err != nil {
		return err
	}
	opts := []seqplugin.Option{
		seqplugin.WithTimeout(claimTimeout),
		seqplugin.WithoutCycle(), // a wrap would make duplicates legal
		seqplugin.WithObserver(func(e seqplugin.Event) {
			if e.Kind == seqplugin.EventClaim {
				w.send(message{Claimed: e.Name})
			}
		}),
	}
	if w.ID%2 == 1 {
		opts = append(opts, seqplugin.WithFixedStep()) // many more claims for faults to hit
	}
	w.seq = seqplugin.New(opts...)
	// Without the default transaction, nothing but the library runs before the hook.
	w.db, err = gorm.Open(mysql.Open(w.DSN), &gorm.Config{Logger: logger.Discard, SkipDefaultTransaction: true})
	if err != nil {
		return err
	}
	return w.db.Use(w.seq)
}

func (w *worker) disconnect() error {
	pool, err := w.db.DB()
	if err != nil {
		return err
	}
	if err := errors.Join(w.seq.Close(), pool.Close()); err != nil {
		return err
	}
	var closed closing
	if err := goleak.Find(); err != nil {
		closed.Goroutines = err.Error()
	}
	w.send(message{Closed: &closed})
	return nil
}

func (w *worker) send(m message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.out.Encode(m); err != nil {
		panic(err)
	}
}

func (w *worker) repeat(act func(*rand.Rand, *Draw) error, rng *rand.Rand, stop <-chan struct{}) {
	for {
		draw := Draw{Worker: w.ID, Start: time.Now()}
		if err := act(rng, &draw); err != nil {
			draw.Err, draw.Unwarranted = err.Error(), unwarranted(err)
		}
		draw.End = time.Now()
		w.send(message{Draw: &draw})
		// The pause leaves the processor free enough to time calls.
		select {
		case <-stop:
			return
		case <-time.After(time.Duration(rng.IntN(80)) * time.Millisecond):
		}
	}
}

// unwarranted knows that commits are durable and that rows stay present and valid.
func unwarranted(err error) bool {
	for _, never := range []error{
		seqplugin.ErrRegressed, seqplugin.ErrNotFound, seqplugin.ErrInvalidSequence,
		seqplugin.ErrInvalidTag, seqplugin.ErrClosed,
		strconv.ErrSyntax, &mysqldriver.MySQLError{Number: errDuplicateID},
	} {
		if errors.Is(err, never) {
			return true
		}
	}
	return false
}

func (w *worker) insert(rng *rand.Rand, draw *Draw) error {
	ctx, cancel := context.WithTimeout(context.Background(), insertTimeout)
	defer cancel()
	return create(w.db.WithContext(ctx), 1+rng.IntN(20), draw)
}

// insertInTransaction rolls back half of its inserts.
func (w *worker) insertInTransaction(rng *rand.Rand, draw *Draw) error {
	ctx, cancel := context.WithTimeout(context.Background(), insertTimeout)
	defer cancel()
	tx := w.db.WithContext(ctx).Begin()
	if tx.Error != nil {
		return tx.Error
	}
	defer tx.Rollback()
	if err := create(tx, 1, draw); err != nil || rng.IntN(2) == 0 {
		return err
	}
	return tx.Commit().Error
}

// create times the library alone: up to the first hook, or else up to its error.
func create(db *gorm.DB, n int, draw *Draw) error {
	draw.Sequence = orders
	start := time.Now()
	stopClock := sync.OnceFunc(func() { draw.Slowest = time.Since(start) })
	defer stopClock()
	rows := make([]order, n)
	for i := range rows {
		rows[i].numbered = func(id int64) {
			stopClock()
			draw.Add(id)
		}
	}
	return db.Create(&rows).Error
}

// The drawing calls have no deadline of their own: WithTimeout alone must end them.

func (w *worker) burst(rng *rand.Rand, draw *Draw) error {
	draw.Sequence = tickets
	counter := w.seq.Counter(tickets)
	for range 1 + rng.IntN(200) {
		if err := takeOne(counter.Next, draw); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) batch(rng *rand.Rand, draw *Draw) error {
	draw.Sequence = tickets
	start := time.Now()
	numbers, err := w.seq.NextN(context.Background(), tickets, 1+rng.IntN(3000))
	draw.Slowest = time.Since(start)
	for _, n := range numbers {
		draw.Add(n)
	}
	return err
}

func (w *worker) text(_ *rand.Rand, draw *Draw) error {
	draw.Sequence = tickets
	return takeOne(func(ctx context.Context) (int64, error) {
		text, err := w.seq.NextString(ctx, tickets)
		if err != nil {
			return 0, err
		}
		return strconv.ParseInt(text[len("yyyyMMdd"+code):], 10, 64)
	}, draw)
}

func (w *worker) single(_ *rand.Rand, draw *Draw) error {
	draw.Sequence = uncached
	return takeOne(func(ctx context.Context) (int64, error) { return w.seq.Next(ctx, uncached) }, draw)
}

func takeOne(next func(context.Context) (int64, error), draw *Draw) error {
	start := time.Now()
	n, err := next(context.Background())
	draw.Slowest = max(draw.Slowest, time.Since(start))
	if err == nil {
		draw.Add(n)
	}
	return err
}
