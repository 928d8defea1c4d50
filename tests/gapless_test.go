package tests

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type Invoice struct {
	ID       int64   `seq:"invoice_id"`
	TenantID int64   `gorm:"uniqueIndex:tenant_no"`
	No       string  `gorm:"size:32;uniqueIndex:tenant_no" seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,gapless"`
	Ref      *string `gorm:"size:32;unique"`
	Note     string
}

var errAfterCreate = errors.New("refused after the insert")

func (i *Invoice) AfterCreate(*gorm.DB) error {
	if i.Note == "refuse" {
		return errAfterCreate
	}
	return nil
}

// requireGapless checks that a tenant holds exactly 1..n, and its row says n.
func (a *app) requireGapless(tenant int64, year, n int) {
	a.t.Helper()
	var got, want []string
	require.NoError(a.t, a.db.Model(&Invoice{}).Where("tenant_id = ? AND no LIKE ?", tenant, fmt.Sprint("INV-", year, "-%")).Order("no").Pluck("no", &got).Error)
	for i := range n {
		want = append(want, fmt.Sprintf("INV-%d-%05d", year, i+1))
	}
	require.True(a.t, slices.Equal(want, got), "tenant %d holds %v, want 1..%d", tenant, got, n)
	require.EqualValues(a.t, n, a.row(seqplugin.RowName("invoice", fmt.Sprint(tenant), fmt.Sprint(year))).Value)
}

// DatedInvoice lets each row choose its year.
type DatedInvoice struct {
	ID       int64 `seq:"invoice_id"`
	TenantID int64
	No       string `seq:"invoice,format=INV-{yyyy}-{seq:5},reset=yearly,scope=TenantID,date=IssuedAt,gapless"`
	IssuedAt time.Time
}

func (DatedInvoice) TableName() string { return "invoices" }

const invoiceRounds, invoiceTenants = 18, 3

// writeInvoices meets a new year every third round, and rolls every third transaction back.
func writeInvoices(batch func(goroutine int) []int64) func(*gorm.DB, *seqplugin.Plugin, int) ([]int64, error) {
	return func(db *gorm.DB, _ *seqplugin.Plugin, goroutine int) ([]int64, error) {
		for round := range invoiceRounds {
			var invoices []DatedInvoice
			for _, tenant := range batch(goroutine) {
				invoices = append(invoices, DatedInvoice{TenantID: tenant, IssuedAt: christmas.AddDate(round/3, -6, 0)})
			}
			err := db.Transaction(func(tx *gorm.DB) error {
				if err := tx.Create(&invoices).Error; err != nil || (round+goroutine)%3 != 0 {
					return err
				}
				return errRollBack
			})
			if err != nil && !errors.Is(err, errRollBack) {
				return nil, err
			}
		}
		return nil, nil
	}
}

func oneTenant(goroutine int) []int64 { return []int64{int64(1 + goroutine%2)} }

func tenantsInOppositeOrders(goroutine int) []int64 {
	tenants := span(1, invoiceTenants)
	if goroutine%2 == 1 {
		slices.Reverse(tenants)
	}
	return tenants
}

func TestWritersInTwoProcessesLeaveNoGap(t *testing.T) {
	for job, c := range map[string]struct{ tenants, writersEach int }{"invoices": {2, 8}, "invoice batches": {invoiceTenants, 16}} {
		t.Run(job, func(t *testing.T) {
			a := serverApp(t).migrate(&DatedInvoice{})
			inProcesses(t, 2, job, a.server.DSN())
			for _, tenant := range span(1, int64(c.tenants)) {
				for year := range invoiceRounds / 3 {
					a.requireGapless(tenant, 2026+year, 2*c.writersEach)
				}
			}
		})
	}
}

func TestGaplessFillsStructsBatchesAndMaps(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		one, batch := Invoice{TenantID: 7}, []*Invoice{{TenantID: 8}, {TenantID: 7}, {TenantID: 8}}
		a.migrate(&Invoice{}).create(&one)
		a.create(batch)
		require.Equal(t, []string{"INV-2026-00001", "INV-2026-00001", "INV-2026-00002", "INV-2026-00002"},
			[]string{one.No, batch[0].No, batch[1].No, batch[2].No})

		maps := []map[string]any{{"TenantID": 7}, {"tenant_id": "007"}, {"tenant_id": 7.0}}
		require.NoError(t, a.db.Model(&Invoice{}).Create(maps).Error)
		require.Equal(t, "INV-2026-00005", maps[2]["no"])
		require.NoError(t, a.db.CreateInBatches([]Invoice{{TenantID: 8}, {TenantID: 8}, {TenantID: 8}}, 2).Error)
		require.NoError(t, a.db.Session(&gorm.Session{PrepareStmt: true}).Transaction(func(tx *gorm.DB) error {
			return tx.Create(&Invoice{TenantID: 8}).Error
		}))
		a.requireGapless(7, 2026, 5)
		a.requireGapless(8, 2026, 6)
	})
}

func TestGaplessAloneOnAnInteger(t *testing.T) {
	type Receipt struct {
		ID int64 `seq:"receipt,gapless"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "receipt", Min: 10, Max: 12}).migrate(&Receipt{})
		requireError(t, a.db.Create(make([]Receipt, 4)).Error, seqplugin.ErrExhausted)
		receipts := make([]Receipt, 3)
		a.create(receipts)
		require.Equal(t, []Receipt{{10}, {11}, {12}}, receipts)
	})
}

func TestFailedCreateGivesItsNumberBackAndClearsIt(t *testing.T) {
	for name, failing := range map[string]Invoice{"insert": {TenantID: 7, Ref: ptr("taken")}, "hook after it": {TenantID: 7, Note: "refuse"}} {
		failThenRetry := func(t *testing.T, db *gorm.DB) error {
			invoice := failing
			require.Error(t, db.Create(&invoice).Error)
			require.Equal(t, failing, invoice)
			require.NoError(t, db.Create(&Invoice{TenantID: 7}).Error)
			invoice.Ref, invoice.Note = nil, ""
			return db.Create(&invoice).Error
		}
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *app) {
				a.migrate(&Invoice{}).create(&Invoice{TenantID: 7, Ref: ptr("taken")})
				require.NoError(t, failThenRetry(t, a.db))
				require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error { return failThenRetry(t, tx) }))
				a.requireGapless(7, 2026, 5)
			})
		})
	}
}

func TestNumberLeftByARollbackIsRefused(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		stale := Invoice{TenantID: 7}
		require.ErrorIs(t, a.migrate(&Invoice{}).db.Transaction(func(tx *gorm.DB) error {
			return errors.Join(tx.Create(&stale).Error, errRollBack)
		}), errRollBack)
		for _, err := range []error{a.db.Create(&stale).Error, a.db.Save(&stale).Error, a.db.Save([]Invoice{stale}).Error} {
			requireError(t, err, nil, "Invoice.No", "AllowPreset")
		}
		stale.No = ""
		a.create(&stale)
		a.requireGapless(7, 2026, 1)
	})
}

func TestImportThenAdvanceContinuesTheYear(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Invoice{})
		require.NoError(t, a.db.Clauses(seqplugin.AllowPreset()).Create(&Invoice{TenantID: 7, No: "INV-2026-00417"}).Error)
		require.Error(t, a.db.Create(&Invoice{TenantID: 7, No: "INV-2026-00001"}).Error, "the clause is for one statement")
		require.NoError(t, a.seq.Advance(t.Context(), seqplugin.RowName("invoice", "7", "2026"), 417))
		next := Invoice{TenantID: 7}
		a.create(&next)
		require.Equal(t, "INV-2026-00418", next.No)
	})
}

func TestGaplessUpsertInsertsOrHitsWithoutAGap(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		stored := Invoice{TenantID: 7, Ref: ptr("a")}
		a.migrate(&Invoice{}).create(&stored)
		stored.Note = "paid"
		require.NoError(t, a.db.Save([]Invoice{stored, {TenantID: 7, Ref: ptr("b")}}).Error)

		for i, conflict := range []clause.OnConflict{{DoNothing: true}, {Columns: byRef, UpdateAll: true}} {
			require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
				batch := []Invoice{{TenantID: 7, Ref: ptr("a"), Note: "paid"}, {TenantID: 7}, {TenantID: 7, Ref: ptr("b")}}
				require.NoError(t, tx.Clauses(conflict).Create(batch).Error)
				require.Equal(t, []string{"INV-2026-00001", fmt.Sprint("INV-2026-0000", 3+i), "INV-2026-00002"}, []string{batch[0].No, batch[1].No, batch[2].No})
				return nil
			}))
		}
		a.requireGapless(7, 2026, 4)
		require.NoError(t, a.db.Take(&Invoice{}, "note = 'paid'").Error)
	})
}

func TestGaplessNeedsATransaction(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		db := a.migrate(&Invoice{}).db.Session(&gorm.Session{SkipDefaultTransaction: true})
		requireError(t, db.Create(&Invoice{TenantID: 7}).Error, gorm.ErrInvalidTransaction, "Invoice.No", "db.Transaction")
		require.NoError(t, db.Transaction(func(tx *gorm.DB) error { return tx.Create(&Invoice{TenantID: 7}).Error }))
		a.requireGapless(7, 2026, 1)
	})
}

func TestGaplessSeesNumbersNewerThanItsSnapshot(t *testing.T) {
	a := serverApp(t).migrate(&Invoice{})
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Find(&[]Invoice{}).Error)
		a.create(&Invoice{TenantID: 7})
		return errors.Join(tx.Create(&Invoice{TenantID: 7}).Error, tx.Create(&Invoice{TenantID: 7}).Error, tx.Create(&Invoice{TenantID: 8}).Error)
	}))
	a.requireGapless(7, 2026, 3)
}

func TestDeadlockOnTheCallersTransactionIsNotRetried(t *testing.T) {
	a := serverApp(t).migrate(&Invoice{})
	txs, errs := []*gorm.DB{a.db.Begin(), a.db.Begin()}, make([]error, 2)
	for i, tx := range txs {
		require.NoError(t, tx.Create(&Invoice{TenantID: int64(1 + i)}).Error)
	}
	together(t, 2, func(i int) error {
		errs[i] = txs[i].Create(&Invoice{TenantID: int64(2 - i)}).Error
		return txs[i].Commit().Error
	})
	requireError(t, errors.Join(errs...), nil, a.pick(perEngine{mysql: "Error 1213", postgres: "40P01"}), "whole transaction")
	for i, err := range errs {
		want := 1
		if err != nil && a.onPostgres() { // which undoes only the failed Create, and not the loser's first one
			want = 2
		}
		a.requireGapless(int64(1+i), 2026, want)
	}
}

func TestWaitForAGaplessRowEndsAtTheTimeout(t *testing.T) {
	first := serverApp(t).migrate(&Invoice{})
	first.create(&Invoice{TenantID: 7})
	a := appOn(t, first.server, seqplugin.WithTimeout(time.Second))
	lock := lockRow(t, a.server, seqplugin.RowName("invoice", "7", "2026"))
	a.create(&Invoice{TenantID: 8})
	requireError(t, a.db.Create(&Invoice{TenantID: 7}).Error, context.DeadlineExceeded, "invoice:s=7", "WithTimeout")
	require.NoError(t, lock.Rollback())
	first.create(&Invoice{TenantID: 7})
	a.requireGapless(7, 2026, 2)
}

func TestRowCannotBeBothGaplessAndCached(t *testing.T) {
	type Gapless struct {
		N int `seq:"s,gapless"`
	}
	type Cached struct {
		N int `seq:"s"`
	}
	type Both struct {
		A int `seq:"both"`
		B int `seq:"both,gapless"`
	}
	t.Run("gapless first", func(t *testing.T) {
		onEachEngine(t, func(t *testing.T, a *app) {
			requireError(t, a.migrate(&Gapless{}).seq.Setup(t.Context(), &Cached{}), seqplugin.ErrInvalidTag, "Cached.N", "its own")
			requireError(t, a.nextErr("s"), seqplugin.ErrInvalidTag, `"s"`, "gapless")
			requireError(t, a.seq.Setup(t.Context(), &Both{}), seqplugin.ErrInvalidTag, "Both.B")
		})
	})
	t.Run("Next first", func(t *testing.T) {
		a := serverApp(t).define(seqplugin.Sequence{Name: "s"})
		a.next("s")
		requireError(t, a.seq.Setup(t.Context(), &Gapless{}), seqplugin.ErrInvalidTag, "Gapless.N")
	})
	t.Run("Java interop", func(t *testing.T) {
		a := serverApp(t, seqplugin.WithJavaInterop())
		requireError(t, a.seq.Setup(t.Context(), &Gapless{}), seqplugin.ErrInvalidTag, "WithJavaInterop")
		a.migrate(&Invoice{}).create(&Invoice{TenantID: 7})
		a.requireGapless(7, 2026, 1)
	})
}

func TestGaplessIsRefusedOnASecondShard(t *testing.T) {
	a := serverApp(t).migrate(&Invoice{})
	second := serverApp(t).migrate(&Invoice{})
	second.create(&Invoice{TenantID: 7}) // so that its own table could count

	for server, allowed := range map[*testdb.Database]bool{a.server: true, second.server: false} {
		shard := openGORM(t, server.Dialector(), &gorm.Config{})
		require.NoError(t, shard.Use(a.seq))
		if err := shard.Create(&Invoice{ID: 99, TenantID: 7}).Error; allowed {
			require.NoError(t, err)
		} else {
			requireError(t, err, nil, "Invoice.No", "shard")
		}
	}
}

func TestNumberLeftByARollbackCannotTakeOverItsNewOwner(t *testing.T) {
	a := serverApp(t).migrate(&Invoice{})
	stale, owner := Invoice{TenantID: 7, Note: "stale"}, Invoice{TenantID: 7, Note: "owner"}
	require.ErrorIs(t, a.db.Transaction(func(tx *gorm.DB) error {
		return errors.Join(tx.Create(&stale).Error, errRollBack)
	}), errRollBack)
	a.create(&owner)
	require.Equal(t, owner.No, stale.No)

	requireError(t, a.db.Save(&stale).Error, nil, "Invoice.No", "AllowPreset")
	var stored []Invoice
	require.NoError(t, a.db.Find(&stored).Error)
	require.Equal(t, []Invoice{owner}, stored)
}

func TestRowThatInsertIgnoreDropsLeavesNoGap(t *testing.T) {
	type Payer struct{ ID int64 }
	type Bill struct {
		ID      int64
		PayerID int64
		Payer   *Payer
		No      int64 `seq:"bill,gapless"`
	}
	a := serverApp(t).migrate(&Payer{}, &Bill{})
	a.skipOnPostgres("it has no INSERT IGNORE")
	requireError(t, a.db.Clauses(a.insertIgnore()).Create(&Bill{PayerID: 99}).Error, nil, "Bill.No", "would be lost")
	require.Zero(t, a.row("bill").Value)
}

func TestGaplessCounterFollowsARowThatChangedSinceItsLastClaim(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.withDockets().create(&Docket{TenantID: 7})
		change := func(column string, to int64) {
			require.NoError(t, a.db.Model(&seqplugin.Sequence{}).Where("name = ?", docketRow(7)).Update(column, to).Error)
		}
		change("min", 10)
		raised := Docket{TenantID: 7}
		a.create(&raised)
		require.EqualValues(t, 10, raised.No)

		change("max", 10)
		require.ErrorIs(t, a.db.Create(&Docket{TenantID: 7}).Error, seqplugin.ErrExhausted)
		require.EqualValues(t, 10, a.row(docketRow(7)).Value)
	})
}
