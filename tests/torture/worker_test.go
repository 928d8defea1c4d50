//go:build torture

package torture

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/goleak"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const (
	claimTimeout = 500 * time.Millisecond

	// The longest pauses between calls. They leave the processor free enough to time calls.
	drawPause  = 80 * time.Millisecond
	writePause = 200 * time.Millisecond
)

// A work is one kind of call, which a goroutine of each worker repeats.
type work struct {
	name  string
	do    func(*worker, *rand.Rand, *Draw) error
	pause time.Duration
}

const (
	uncachedDraws = "Next with step 1"
	scopedBatches = "batches over floored scopes"
	upserts       = "upserts"
)

var works = []work{
	{"Counter.Next", (*worker).burst, drawPause},
	{"Counter.Next in bulk", (*worker).bulkBurst, drawPause},
	{"NextN", (*worker).batch, drawPause},
	{"NextN in bulk", (*worker).bulkBatch, drawPause},
	{"NextString", (*worker).text, drawPause},
	{uncachedDraws, (*worker).single, drawPause},
	{"floored Counter.Next", (*worker).flooredBurst, drawPause},
	{"cached creates", (*worker).createOrders, writePause},
	{"floored creates", (*worker).createShipments, writePause},
	{scopedBatches, (*worker).createPallets, writePause},
	{"gapless creates", (*worker).createInvoices, writePause},
	{"transactions", (*worker).createInTransaction, writePause},
	{"Assign", (*worker).assign, writePause},
	{upserts, (*worker).upsert, writePause},
}

// A job tells a worker process what to do.
type job struct {
	ID   int
	DSN  string
	Seed uint64
	// Bulk is the most numbers that one draw takes from the sequence bulk.
	Bulk int
	// Replays says that the driver sends an autocommitted statement again if its reply is lost.
	Replays bool
	// Only, if set, names the one kind of work to do.
	Only string
}

// A message is one line of a worker's output. One of its fields is set.
type message struct {
	Draw    *Draw    `json:",omitempty"`
	Part    *Draw    `json:",omitempty"` // the numbers that a draw got from a further sequence
	Claimed string   `json:",omitempty"` // the sequence of a successful claim
	Idle    bool     `json:",omitempty"` // every call has returned
	Closed  *closing `json:",omitempty"`
}

type closing struct{ Goroutines string }

type worker struct {
	job
	db   *gorm.DB
	seq  *seqplugin.Plugin
	refs atomic.Int64

	mu  sync.Mutex
	out *json.Encoder // unbuffered, so that kill -9 loses only the calls in flight
}

// serve is a worker process. A byte on its input ends its calls, and a second
// closes its pools. It exits only when the input ends, so that the run can see
// what each step leaves behind.
func serve(j job) error {
	w := &worker{job: j, out: json.NewEncoder(os.Stdout)}
	if err := w.connect(); err != nil {
		return err
	}
	stop := make(chan struct{})
	var loops sync.WaitGroup
	for i, each := range works {
		if j.Only == "" || j.Only == each.name {
			loops.Go(func() { w.repeat(each, rand.New(rand.NewPCG(j.Seed, uint64(i))), stop) })
		}
	}
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return err
	}
	close(stop)
	loops.Wait()
	w.send(message{Idle: true})
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return err
	}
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
		flooredKeys,
		seqplugin.WithTimeFloor(floored),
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
	if w.db, err = gorm.Open(testdb.Dialector(w.DSN), &gorm.Config{Logger: logger.Discard}); err != nil {
		return err
	}
	pool, err := w.db.DB()
	if err != nil {
		return err
	}
	pool.SetMaxIdleConns(len(works)) // whatever a call leaves on its connection stays there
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

func (w *worker) repeat(each work, rng *rand.Rand, stop <-chan struct{}) {
	for {
		draw := Draw{Worker: w.ID, Work: each.name, Start: time.Now()}
		if err := each.do(w, rng, &draw); err != nil {
			draw.Err, draw.Unwarranted = err.Error(), unwarranted(err)
		}
		draw.End = time.Now()
		w.send(message{Draw: &draw})
		select {
		case <-stop:
			return
		case <-time.After(time.Duration(rng.Int64N(int64(each.pause)))):
		}
	}
}

// unwarranted knows that the floor or the operator makes up for each lost claim, and that rows stay present and valid.
func unwarranted(err error) bool {
	for _, never := range []error{
		seqplugin.ErrRegressed, seqplugin.ErrNotFound, seqplugin.ErrInvalidSequence,
		seqplugin.ErrInvalidTag, seqplugin.ErrClosed, gorm.ErrInvalidData, strconv.ErrSyntax,
	} {
		if errors.Is(err, never) {
			return true
		}
	}
	return isDuplicateKey(err)
}

func isDuplicateKey(err error) bool {
	var refusal *pgconn.PgError
	return errors.Is(err, &mysqldriver.MySQLError{Number: 1062}) || errors.As(err, &refusal) && refusal.Code == "23505"
}
