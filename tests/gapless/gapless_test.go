package gapless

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
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const invoiceRounds, invoiceTenants = 18, 3

// writeInvoices meets a new year every third round, and rolls every third transaction back.
func writeInvoices(batch func(goroutine int) []int64) func(*gorm.DB, *seqplugin.Plugin, int) ([]int64, error) {
	return func(db *gorm.DB, _ *seqplugin.Plugin, goroutine int) ([]int64, error) {
		for round := range invoiceRounds {
			var invoices []models.DatedInvoice
			for _, tenant := range batch(goroutine) {
				invoices = append(invoices, models.DatedInvoice{TenantID: tenant, IssuedAt: apptest.Christmas.AddDate(round/3, -6, 0)})
			}
			err := db.Transaction(func(tx *gorm.DB) error {
				if err := tx.Create(&invoices).Error; err != nil || (round+goroutine)%3 != 0 {
					return err
				}
				return apptest.ErrRollBack
			})
			if err != nil && !errors.Is(err, apptest.ErrRollBack) {
				return nil, err
			}
		}
		return nil, nil
	}
}

func oneTenant(goroutine int) []int64 { return []int64{int64(1 + goroutine%2)} }

func tenantsInOppositeOrders(goroutine int) []int64 {
	tenants := apptest.Span(1, invoiceTenants)
	if goroutine%2 == 1 {
		slices.Reverse(tenants)
	}
	return tenants
}

func TestWritersInTwoProcessesLeaveNoGap(t *testing.T) {
	for job, c := range map[string]struct{ tenants, writersEach int }{"invoices": {2, 8}, "invoice batches": {invoiceTenants, 16}} {
		t.Run(job, func(t *testing.T) {
			a := apptest.OnServer(t).Migrate(&models.DatedInvoice{})
			apptest.InProcesses(t, 2, job, a.Server.DSN())
			for _, tenant := range apptest.Span(1, int64(c.tenants)) {
				for year := range invoiceRounds / 3 {
					models.RequireInvoices(a, tenant, 2026+year, 2*c.writersEach)
				}
			}
		})
	}
}

func TestGaplessFillsStructsBatchesAndMaps(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		one, batch := models.Invoice{TenantID: 7}, []*models.Invoice{{TenantID: 8}, {TenantID: 7}, {TenantID: 8}}
		a.Migrate(&models.Invoice{}).Create(&one)
		a.Create(batch)
		require.Equal(t, []string{"INV-2026-00001", "INV-2026-00001", "INV-2026-00002", "INV-2026-00002"},
			[]string{one.No, batch[0].No, batch[1].No, batch[2].No})

		maps := []map[string]any{{"TenantID": 7}, {"tenant_id": "007"}, {"tenant_id": 7.0}}
		require.NoError(t, a.DB.Model(&models.Invoice{}).Create(maps).Error)
		require.Equal(t, "INV-2026-00005", maps[2]["no"])
		require.NoError(t, a.DB.CreateInBatches([]models.Invoice{{TenantID: 8}, {TenantID: 8}, {TenantID: 8}}, 2).Error)
		require.NoError(t, a.DB.Session(&gorm.Session{PrepareStmt: true}).Transaction(func(tx *gorm.DB) error {
			return tx.Create(&models.Invoice{TenantID: 8}).Error
		}))
		models.RequireInvoices(a, 7, 2026, 5)
		models.RequireInvoices(a, 8, 2026, 6)
	})
}

func TestGaplessAloneOnAnInteger(t *testing.T) {
	type Receipt struct {
		ID int64 `seq:"receipt,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "receipt", Min: 10, Max: 12}).Migrate(&Receipt{})
		apptest.RequireError(t, a.DB.Create(make([]Receipt, 4)).Error, seqplugin.ErrExhausted)
		receipts := make([]Receipt, 3)
		a.Create(receipts)
		require.Equal(t, []Receipt{{10}, {11}, {12}}, receipts)
	})
}

func TestFailedCreateGivesItsNumberBackAndClearsIt(t *testing.T) {
	for name, failing := range map[string]models.Invoice{
		"insert": {TenantID: 7, Ref: apptest.Ptr("taken")}, "hook after it": {TenantID: 7, Note: "refuse"},
	} {
		failThenRetry := func(t *testing.T, db *gorm.DB) error {
			invoice := failing
			require.Error(t, db.Create(&invoice).Error)
			require.Equal(t, failing, invoice)
			require.NoError(t, db.Create(&models.Invoice{TenantID: 7}).Error)
			invoice.Ref, invoice.Note = nil, ""
			return db.Create(&invoice).Error
		}
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Migrate(&models.Invoice{}).Create(&models.Invoice{TenantID: 7, Ref: apptest.Ptr("taken")})
				require.NoError(t, failThenRetry(t, a.DB))
				require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return failThenRetry(t, tx) }))
				models.RequireInvoices(a, 7, 2026, 5)
			})
		})
	}
}

func TestNumberLeftByARollbackIsRefused(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		stale := models.Invoice{TenantID: 7}
		require.ErrorIs(t, a.Migrate(&models.Invoice{}).DB.Transaction(func(tx *gorm.DB) error {
			return errors.Join(tx.Create(&stale).Error, apptest.ErrRollBack)
		}), apptest.ErrRollBack)
		for _, err := range []error{a.DB.Create(&stale).Error, a.DB.Save(&stale).Error, a.DB.Save([]models.Invoice{stale}).Error} {
			apptest.RequireError(t, err, nil, "Invoice.No", "AllowPreset")
		}
		stale.No = ""
		a.Create(&stale)
		models.RequireInvoices(a, 7, 2026, 1)
	})
}

func TestImportThenAdvanceContinuesTheYear(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&models.Invoice{})
		require.NoError(t, a.DB.Clauses(seqplugin.AllowPreset()).Create(&models.Invoice{TenantID: 7, No: "INV-2026-00417"}).Error)
		require.Error(t, a.DB.Create(&models.Invoice{TenantID: 7, No: "INV-2026-00001"}).Error, "the clause is for one statement")
		require.NoError(t, a.Seq.Advance(t.Context(), seqplugin.RowName("invoice", "7", "2026"), 417))
		next := models.Invoice{TenantID: 7}
		a.Create(&next)
		require.Equal(t, "INV-2026-00418", next.No)
	})
}

func TestGaplessUpsertInsertsOrHitsWithoutAGap(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		stored := models.Invoice{TenantID: 7, Ref: apptest.Ptr("a")}
		a.Migrate(&models.Invoice{}).Create(&stored)
		stored.Note = "paid"
		require.NoError(t, a.DB.Save([]models.Invoice{stored, {TenantID: 7, Ref: apptest.Ptr("b")}}).Error)

		for i, conflict := range []clause.OnConflict{{DoNothing: true}, {Columns: apptest.ByRef, UpdateAll: true}} {
			require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
				batch := []models.Invoice{{TenantID: 7, Ref: apptest.Ptr("a"), Note: "paid"}, {TenantID: 7}, {TenantID: 7, Ref: apptest.Ptr("b")}}
				require.NoError(t, tx.Clauses(conflict).Create(batch).Error)
				require.Equal(t, []string{"INV-2026-00001", fmt.Sprint("INV-2026-0000", 3+i), "INV-2026-00002"},
					[]string{batch[0].No, batch[1].No, batch[2].No})
				return nil
			}))
		}
		models.RequireInvoices(a, 7, 2026, 4)
		require.NoError(t, a.DB.Take(&models.Invoice{}, "note = 'paid'").Error)
	})
}

func TestGaplessNeedsATransaction(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		db := a.Migrate(&models.Invoice{}).DB.Session(&gorm.Session{SkipDefaultTransaction: true})
		apptest.RequireError(t, db.Create(&models.Invoice{TenantID: 7}).Error, gorm.ErrInvalidTransaction, "Invoice.No", "db.Transaction")
		require.NoError(t, db.Transaction(func(tx *gorm.DB) error { return tx.Create(&models.Invoice{TenantID: 7}).Error }))
		models.RequireInvoices(a, 7, 2026, 1)
	})
}

func TestGaplessSeesNumbersNewerThanItsSnapshot(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&models.Invoice{})
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Find(&[]models.Invoice{}).Error)
		a.Create(&models.Invoice{TenantID: 7})
		return errors.Join(tx.Create(&models.Invoice{TenantID: 7}).Error,
			tx.Create(&models.Invoice{TenantID: 7}).Error, tx.Create(&models.Invoice{TenantID: 8}).Error)
	}))
	models.RequireInvoices(a, 7, 2026, 3)
}

func TestDeadlockOnTheCallersTransactionIsNotRetried(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&models.Invoice{})
	txs, errs := []*gorm.DB{a.DB.Begin(), a.DB.Begin()}, make([]error, 2)
	for i, tx := range txs {
		require.NoError(t, tx.Create(&models.Invoice{TenantID: int64(1 + i)}).Error)
	}
	apptest.Together(t, 2, func(i int) error {
		errs[i] = txs[i].Create(&models.Invoice{TenantID: int64(2 - i)}).Error
		return txs[i].Commit().Error
	})
	apptest.RequireError(t, errors.Join(errs...), nil, a.Pick(apptest.PerEngine{MySQL: "Error 1213", Postgres: "40P01"}), "whole transaction")
	for i, err := range errs {
		want := 1
		if err != nil && a.OnPostgres() { // which undoes only the failed Create, and not the loser's first one
			want = 2
		}
		models.RequireInvoices(a, int64(1+i), 2026, want)
	}
}

func TestWaitForAGaplessRowEndsAtTheTimeout(t *testing.T) {
	first := apptest.OnServer(t).Migrate(&models.Invoice{})
	first.Create(&models.Invoice{TenantID: 7})
	a := apptest.On(t, first.Server, seqplugin.WithTimeout(time.Second))
	lock := apptest.LockRow(t, a.Server, seqplugin.RowName("invoice", "7", "2026"))
	a.Create(&models.Invoice{TenantID: 8})
	apptest.RequireError(t, a.DB.Create(&models.Invoice{TenantID: 7}).Error, context.DeadlineExceeded, "invoice:s=7", "WithTimeout")
	require.NoError(t, lock.Rollback())
	first.Create(&models.Invoice{TenantID: 7})
	models.RequireInvoices(a, 7, 2026, 2)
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
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			apptest.RequireError(t, a.Migrate(&Gapless{}).Seq.Setup(t.Context(), &Cached{}), seqplugin.ErrInvalidTag, "Cached.N", "its own")
			apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrInvalidTag, `"s"`, "gapless")
			apptest.RequireError(t, a.Seq.Setup(t.Context(), &Both{}), seqplugin.ErrInvalidTag, "Both.B")
		})
	})
	t.Run("Next first", func(t *testing.T) {
		a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s"})
		a.Next("s")
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &Gapless{}), seqplugin.ErrInvalidTag, "Gapless.N")
	})
	t.Run("Java interop", func(t *testing.T) {
		a := apptest.OnServer(t, seqplugin.WithJavaInterop())
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &Gapless{}), seqplugin.ErrInvalidTag, "WithJavaInterop")
		a.Migrate(&models.Invoice{}).Create(&models.Invoice{TenantID: 7})
		models.RequireInvoices(a, 7, 2026, 1)
	})
}

func TestGaplessIsRefusedOnASecondShard(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&models.Invoice{})
	second := apptest.OnServer(t).Migrate(&models.Invoice{})
	second.Create(&models.Invoice{TenantID: 7}) // so that its own table could count

	for server, allowed := range map[*testdb.Database]bool{a.Server: true, second.Server: false} {
		shard := apptest.OpenGORM(t, server.Dialector(), &gorm.Config{})
		require.NoError(t, shard.Use(a.Seq))
		if err := shard.Create(&models.Invoice{ID: 99, TenantID: 7}).Error; allowed {
			require.NoError(t, err)
		} else {
			apptest.RequireError(t, err, nil, "Invoice.No", "shard")
		}
	}
}

func TestNumberLeftByARollbackCannotTakeOverItsNewOwner(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&models.Invoice{})
	stale, owner := models.Invoice{TenantID: 7, Note: "stale"}, models.Invoice{TenantID: 7, Note: "owner"}
	require.ErrorIs(t, a.DB.Transaction(func(tx *gorm.DB) error {
		return errors.Join(tx.Create(&stale).Error, apptest.ErrRollBack)
	}), apptest.ErrRollBack)
	a.Create(&owner)
	require.Equal(t, owner.No, stale.No)

	apptest.RequireError(t, a.DB.Save(&stale).Error, nil, "Invoice.No", "AllowPreset")
	var stored []models.Invoice
	require.NoError(t, a.DB.Find(&stored).Error)
	require.Equal(t, []models.Invoice{owner}, stored)
}

func TestRowThatInsertIgnoreDropsLeavesNoGap(t *testing.T) {
	type Payer struct{ ID int64 }
	type Bill struct {
		ID      int64
		PayerID int64
		Payer   *Payer
		No      int64 `seq:"bill,gapless"`
	}
	a := apptest.OnServer(t).Migrate(&Payer{}, &Bill{})
	a.SkipOnPostgres("it has no INSERT IGNORE")
	apptest.RequireError(t, a.DB.Clauses(a.InsertIgnore()).Create(&Bill{PayerID: 99}).Error, nil, "Bill.No", "would be lost")
	require.Zero(t, a.Row("bill").Value)
}

func TestGaplessCounterFollowsARowThatChangedSinceItsLastClaim(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a).Create(&models.Docket{TenantID: 7})
		change := func(column string, to int64) {
			require.NoError(t, a.DB.Model(&seqplugin.Sequence{}).Where("name = ?", models.DocketRow(7)).Update(column, to).Error)
		}
		change("min", 10)
		raised := models.Docket{TenantID: 7}
		a.Create(&raised)
		require.EqualValues(t, 10, raised.No)

		change("max", 10)
		require.ErrorIs(t, a.DB.Create(&models.Docket{TenantID: 7}).Error, seqplugin.ErrExhausted)
		require.EqualValues(t, 10, a.Row(models.DocketRow(7)).Value)
	})
}
