//go:build torture

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

const (
	writeTimeout = 3 * time.Second
	retries      = 2
	busyTenants  = 3
	depots       = 6
)

var (
	errStoredBefore = errors.New("a retry met the record that an earlier attempt had stored")
	errReplayed     = errors.New("the driver sent an insert again after its reply was lost")
	errChangedMind  = errors.New("rolled back on purpose")
)

// insist retries a write on the same records, as an app does that cannot tell
// whether a failed one was committed.
func (w *worker) insist(write func(*gorm.DB) error) error {
	attempt := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
		defer cancel()
		return write(w.db.WithContext(ctx))
	}
	err := attempt()
	for range retries {
		if err == nil || errors.Is(err, errChangedMind) || unwarranted(err) {
			break
		}
		if err = attempt(); isDuplicateKey(err) {
			return errStoredBefore
		}
	}
	return err
}

// commit is insist, and then writes down what memory holds.
func commit[T model](w *worker, draw *Draw, records []T, write func(*gorm.DB) error) error {
	if err := w.insist(write); err != nil {
		return err
	}
	for _, each := range records {
		draw.Records = append(draw.Records, each.record())
	}
	return nil
}

// keyed starts a record with a Ref of its own, whose keys go into the draw.
func (w *worker) keyed(draw *Draw) Keyed {
	draw.Sequence = keys
	return Keyed{Ref: fmt.Sprintf("%09d-%d", w.refs.Add(1), w.ID), numbered: draw.Add}
}

// tenant is mostly a busy one, and otherwise one that is new to all workers this second.
func tenant(rng *rand.Rand) int64 {
	if rng.IntN(4) == 0 {
		return time.Now().Unix()
	}
	return 1 + rng.Int64N(busyTenants)
}

func (w *worker) createOrders(rng *rand.Rand, draw *Draw) error {
	return createAlone[order](w, rng, draw, keys)
}

func (w *worker) createShipments(rng *rand.Rand, draw *Draw) error {
	return createAlone[shipment](w, rng, draw, floored)
}

// keyOnly is a model whose only number is its key.
type keyOnly interface {
	order | shipment
	model
}

// createAlone inserts with autocommit. Nothing but the library then runs before
// the first hook, so the time until that hook, or until an error, is the library's.
func createAlone[T keyOnly](w *worker, rng *rand.Rand, draw *Draw, sequence string) error {
	stopClock := sync.OnceFunc(func() { draw.Slowest = time.Since(draw.Start) })
	records := make([]T, 1+rng.IntN(10))
	for i := range records {
		keyed := w.keyed(draw)
		keyed.numbered = func(id int64) {
			stopClock()
			draw.Add(id)
		}
		records[i] = T{keyed}
	}
	draw.Sequence = sequence
	attempts := 0
	return commit(w, draw, records, func(db *gorm.DB) error {
		defer stopClock()
		err := db.Session(&gorm.Session{SkipDefaultTransaction: true}).Create(&records).Error
		if attempts++; attempts == 1 && w.Replays && isDuplicateKey(err) {
			return errReplayed // a key that was drawn twice still shows in the draws
		}
		return err
	})
}

// createPallets stores a pallet for each depot, in any order. Each depot's number is a draw of its own.
func (w *worker) createPallets(rng *rand.Rand, draw *Draw) error {
	var records []pallet
	for _, i := range rng.Perm(depots) {
		records = append(records, pallet{Keyed: w.keyed(draw), Depot: int64(1 + i)})
	}
	if err := commit(w, draw, records, func(db *gorm.DB) error { return db.Create(&records).Error }); err != nil {
		return err
	}
	for _, each := range records {
		serial := Draw{Worker: w.ID, Work: draw.Work, Sequence: counterOf(pallets, each.Depot), Start: draw.Start, End: time.Now()}
		serial.Add(each.Serial)
		w.send(message{Part: &serial})
	}
	return nil
}

// createInvoices stores one invoice, a batch over a few tenants, or now and then
// a batch over more tenants than the library locks in one statement.
func (w *worker) createInvoices(rng *rand.Rand, draw *Draw) error {
	records := make([]invoice, pick(rng, 1, 1+rng.IntN(12)))
	for i := range records {
		records[i] = invoice{Keyed: w.keyed(draw), Tenant: tenant(rng)}
	}
	if rng.IntN(200) == 0 {
		for _, i := range rng.Perm(250) {
			records = append(records, invoice{Keyed: w.keyed(draw), Tenant: int64(1 + i)})
		}
	}
	return commit(w, draw, records, func(db *gorm.DB) error { return db.Create(&records).Error })
}

// createInTransaction takes gapless numbers twice in the app's own transaction,
// and rolls back a third of the time.
func (w *worker) createInTransaction(rng *rand.Rand, draw *Draw) error {
	owner, outcome := tenant(rng), pick(rng, nil, nil, errChangedMind)
	records := make([]invoice, 2+rng.IntN(3))
	for i := range records {
		records[i] = invoice{Keyed: w.keyed(draw), Tenant: owner}
	}
	err := commit(w, draw, records, func(db *gorm.DB) error {
		for i := range records {
			records[i].Number = 0 // the library cannot see the rollback of an earlier attempt
		}
		return db.Transaction(func(tx *gorm.DB) error {
			if err := tx.Create(&records[0]).Error; err != nil {
				return err
			}
			if err := tx.Create(records[1:]).Error; err != nil {
				return err
			}
			return outcome
		})
	})
	if errors.Is(err, errChangedMind) {
		return nil
	}
	return err
}

// assign stores a draft and numbers it, sometimes with a double click.
func (w *worker) assign(rng *rand.Rand, draw *Draw) error {
	blank := draft{Keyed: w.keyed(draw)}
	if err := w.insist(func(db *gorm.DB) error { return db.Create(&blank).Error }); err != nil {
		return err
	}
	for range pick(rng, 1, 1, 2) {
		click := make([]draft, 1)
		err := commit(w, draw, click, func(db *gorm.DB) error {
			click[0] = blank
			return db.Transaction(func(tx *gorm.DB) error { return w.seq.Assign(tx, &click[0], "Number") })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// upsert proposes accounts from a window that all workers share and that moves
// with the clock, so some are new, some are stored, and some are being stored.
func (w *worker) upsert(rng *rand.Rand, draw *Draw) error {
	const window, newEvery = 20, 50 * time.Millisecond
	first := time.Now().UnixNano()/int64(newEvery) + rng.Int64N(window)
	records := make([]account, pick(rng, 1, 1+rng.IntN(6)))
	for i := range records {
		n := first + int64(i)
		records[i] = account{Keyed: w.keyed(draw), Email: fmt.Sprint(n), Tenant: 1 + n%busyTenants, Visit: rng.Int64()}
		records[i].Ref = records[i].Email
	}
	onConflict := pick(rng,
		clause.OnConflict{DoNothing: true},
		clause.OnConflict{UpdateAll: true},
		clause.OnConflict{DoUpdates: clause.AssignmentColumns([]string{"visit"})},
	)
	onConflict.Columns = []clause.Column{{Name: "email"}}
	return commit(w, draw, records, func(db *gorm.DB) error {
		for i := range records {
			records[i].reported = records[i].ID // a stored key that an earlier attempt read back was not drawn
		}
		return db.Clauses(onConflict).Create(&records).Error
	})
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }
