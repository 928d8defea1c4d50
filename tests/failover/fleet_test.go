//go:build cluster

package failover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

const (
	mostEvents     = 6
	drawsPerWindow = 100 // for each counter of each process, which is 10 claims
	receipts       = "receipts"
)

// A ticket's key comes from a row that every server has.
type ticket struct {
	ID int64 `gorm:"primaryKey;autoIncrement:false"`
}

// A parcel's key comes from a row that the first Create in its table makes.
type parcel struct {
	ID int64 `gorm:"primaryKey;autoIncrement:false"`
}

// parcelTables names two tables that are first written in the commits that an event loses. A process
// goes on writing to the first through the event. A new process is the first to return to the second.
func parcelTables(event int) (busy, paused string) {
	return fmt.Sprint("busy_parcels_", event), fmt.Sprint("paused_parcels_", event)
}

type keyStyle bool

const (
	withFloor    keyStyle = true
	withoutFloor keyStyle = false
)

func (s keyStyle) options() []seqplugin.Option {
	if s == withoutFloor {
		return []seqplugin.Option{
			seqplugin.WithTag(ticket{}, "ID", "ticket_id"),
			seqplugin.WithTag(parcel{}, "ID", "id,pertable,step=10"),
		}
	}
	return []seqplugin.Option{
		seqplugin.WithTag(ticket{}, "ID", "ticket_id,timefloor"),
		seqplugin.WithTag(parcel{}, "ID", "id,pertable,step=10,timefloor"),
		seqplugin.WithTimeFloor(receipts),
	}
}

// repeats counts the numbers that were handed out again, for each kind of counter.
type repeats struct {
	numbers int // from Next
	keys    int // of tickets
	newKeys int // of parcels
}

// An outcome is what one event did.
type outcome struct {
	event string
	// lostRecords were confirmed, and their keys are not in their table.
	lostRecords int
	repeats     repeats
}

// A fleet is the processes that live through the events. One is busy from start to end. One is
// idle, with part of a block in memory, and wakes after each event. After each event a new one
// starts, and stays busy until the next event is over.
type fleet struct {
	t     *testing.T
	pair  *pair
	style keyStyle

	busy, idle, recent *traffic.App
	// The clients of the busy and the recent process that take numbers and store tickets.
	ofBusy, ofRecent traffic.Load
	// All clients so far, by their counter.
	numbers, tickets, parcels traffic.Load

	outcomes []outcome
	counted  repeats
}

func startFleet(t *testing.T, p *pair, style keyStyle) *fleet {
	f := &fleet{t: t, pair: p, style: style}
	f.busy, f.idle, f.recent = f.newProcess(), f.newProcess(), f.newProcess()
	require.NoError(t, f.busy.DB.AutoMigrate(&ticket{}))
	for event := range mostEvents {
		busy, paused := parcelTables(event)
		require.NoError(t, f.busy.DB.Table(busy).AutoMigrate(&parcel{}))
		require.NoError(t, f.busy.DB.Table(paused).AutoMigrate(&parcel{}))
	}
	for _, name := range []string{receipts, "ticket_id"} {
		require.NoError(t, f.busy.Seq.Define(t.Context(), seqplugin.Sequence{Name: name, Step: 10, Max: traffic.FlooredMax}))
	}
	require.NoError(t, f.busy.Seq.Setup(t.Context(), &ticket{}))

	beforeItsSleep := f.work(f.idle)
	beforeItsSleep.AwaitNumbers(t, 1)
	beforeItsSleep.Stop()
	f.ofBusy, f.ofRecent = f.work(f.busy), f.work(f.recent)
	f.awaitProgress()
	return f
}

func (f *fleet) newProcess() *traffic.App { return f.pair.app(f.t, f.style.options()...) }

// work has a process take numbers and store tickets.
func (f *fleet) work(app *traffic.App) traffic.Load {
	load := traffic.Start(f.t, app.Next(receipts), func(ctx context.Context) (int64, error) {
		var record ticket
		err := app.DB.WithContext(ctx).Create(&record).Error
		return record.ID, err
	})
	f.numbers = append(f.numbers, load[0])
	f.tickets = append(f.tickets, load[1])
	return load
}

func (f *fleet) storeParcels(app *traffic.App, table string) traffic.Load {
	load := traffic.Start(f.t, func(ctx context.Context) (int64, error) {
		var record parcel
		err := app.DB.WithContext(ctx).Table(table).Create(&record).Error
		return record.ID, err
	})
	f.parcels = append(f.parcels, load...)
	return load
}

func (f *fleet) awaitProgress() {
	f.ofRecent.AwaitNumbers(f.t, drawsPerWindow)
	f.awaitOlder(f.ofBusy)
}

// awaitOlder waits for processes that have lived through an event. Without the floor they may
// have seen their row go back, and stopped.
func (f *fleet) awaitOlder(loads ...traffic.Load) {
	if f.style == withFloor {
		slices.Concat(loads...).AwaitNumbers(f.t, drawsPerWindow)
	}
}

// survive makes commits for the event to lose, lets it happen under load, and has every process go on.
func (f *fleet) survive(event string, happen func()) {
	t := f.t
	busyTable, pausedTable := parcelTables(len(f.outcomes))
	busyParcels, pausedParcels := f.storeParcels(f.busy, busyTable), f.storeParcels(f.busy, pausedTable)
	slices.Concat(busyParcels, pausedParcels).AwaitNumbers(t, drawsPerWindow)
	pausedParcels.Stop()
	confirmed := pausedParcels.Numbers()
	f.awaitProgress()

	happen()

	newcomer := f.newProcess()
	ofNewcomer, ofIdle := f.work(newcomer), f.work(f.idle)
	firstBack := f.storeParcels(newcomer, pausedTable)
	slices.Concat(ofNewcomer, firstBack).AwaitNumbers(t, drawsPerWindow)
	firstBack.Stop()

	// The busy process returns with a block of the row that was lost.
	lastBack := f.storeParcels(f.busy, pausedTable)
	busyParcels = append(busyParcels, f.storeParcels(newcomer, busyTable)...)
	f.awaitOlder(f.ofBusy, f.ofRecent, ofIdle, busyParcels, lastBack)
	slices.Concat(f.ofRecent, ofIdle, busyParcels, lastBack).Stop()
	f.recent, f.ofRecent = newcomer, ofNewcomer

	var survivors int64
	require.NoError(t, newcomer.DB.Table(pausedTable).Where("id IN ?", confirmed).Count(&survivors).Error)
	result := outcome{event: event, lostRecords: len(confirmed) - int(survivors), repeats: f.newRepeats()}
	pausedParcels = slices.Concat(pausedParcels, firstBack, lastBack)
	result.repeats.newKeys = traffic.Repeats(busyParcels.Numbers()) + traffic.Repeats(pausedParcels.Numbers())
	t.Logf("after %s: %d numbers, %d keys and %d keys of lost rows repeated",
		event, result.repeats.numbers, result.repeats.keys, result.repeats.newKeys)
	f.outcomes = append(f.outcomes, result)
}

// newRepeats counts those of numbers and tickets since its last call, against all that were ever confirmed.
func (f *fleet) newRepeats() repeats {
	before := f.counted
	f.counted = repeats{numbers: traffic.Repeats(f.numbers.Numbers()), keys: traffic.Repeats(f.tickets.Numbers())}
	return repeats{numbers: f.counted.numbers - before.numbers, keys: f.counted.keys - before.keys}
}

// finish stops the processes. With the floor, no repeat may have hidden in a failed call.
func (f *fleet) finish() []outcome {
	t, all := f.t, slices.Concat(f.numbers, f.tickets, f.parcels)
	all.Stop()
	t.Logf("%d numbers and keys in all, and %d failed calls", len(all.Numbers()), len(all.Errors()))
	if f.style == withoutFloor {
		return f.outcomes
	}
	require.Equal(t, repeats{}, f.newRepeats())
	all.RequireNever(t, seqplugin.ErrRegressed)
	all.RequireNever(t, &mysqldriver.MySQLError{Number: 1062})
	for _, err := range all.Errors() {
		var refusal *pgconn.PgError
		require.False(t, errors.As(err, &refusal) && refusal.Code == "23505", "a duplicate key: %v", err)
	}
	return f.outcomes
}
