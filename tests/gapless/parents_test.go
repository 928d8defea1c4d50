package gapless

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type Purchaser struct {
	ID      int64
	Balance int64
	Charges []Charge
}

type Charge struct {
	ID          int64 `seq:"charge_id"`
	PurchaserID int64
	Purchaser   *Purchaser
	No          int64 `seq:"charge,gapless"`
}

func withPurchaser(t *testing.T) *apptest.App {
	a := apptest.OnServer(t).Migrate(&Purchaser{}, &Charge{})
	a.Create(&Purchaser{ID: 1})
	return a
}

func chargeByKey(db *gorm.DB) error { return db.Create(&Charge{PurchaserID: 1}).Error }

func addToBalance(db *gorm.DB) error {
	return db.Model(&Purchaser{ID: 1}).Update("balance", gorm.Expr("balance + 1")).Error
}

func inOrder(steps ...func(*gorm.DB) error) func(*gorm.DB) error {
	return func(db *gorm.DB) error {
		return db.Transaction(func(tx *gorm.DB) error {
			for _, step := range steps {
				if err := step(tx); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestCreateDoesNotDeadlockWithThoseWhoSaveItsParent(t *testing.T) {
	for name, rival := range map[string]func(*gorm.DB) error{
		"belongs to":   func(db *gorm.DB) error { return db.Create(&Charge{Purchaser: &Purchaser{ID: 1}}).Error },
		"has many":     func(db *gorm.DB) error { return db.Save(&Purchaser{ID: 1, Charges: []Charge{{}}}).Error },
		"update first": inOrder(addToBalance, chargeByKey),
	} {
		t.Run(name, func(t *testing.T) {
			a := withPurchaser(t)
			apptest.Repeatedly(t, 15, func(worker, _ int) error {
				if worker%2 == 0 {
					return chargeByKey(a.DB)
				}
				return rival(a.DB)
			})
			require.EqualValues(t, 60, a.Row("charge").Value)
			apptest.RequireAllOK(t, a.Audit(a.DB, &Charge{}))
		})
	}
}

func TestBatchInWhichSomeHaveNoParentDoesNotDeadlockWithThoseWhoSaveIt(t *testing.T) {
	type WalkInCharge struct {
		ID          int64 `seq:"charge_id"`
		PurchaserID *int64
		No          int64 `seq:"charge,gapless"`
	}
	a, purchaser := withPurchaser(t), int64(1)
	apptest.Repeatedly(t, 15, func(worker, _ int) error {
		if worker%2 == 0 {
			return a.DB.Table("charges").Create([]WalkInCharge{{}, {PurchaserID: &purchaser}}).Error
		}
		return inOrder(addToBalance, chargeByKey)(a.DB)
	})
	require.EqualValues(t, 90, a.Row("charge").Value)
}

func TestTransactionsThatUpdateTheParentAfterwardsTakeTurns(t *testing.T) {
	a := withPurchaser(t)
	apptest.Repeatedly(t, 15, func(int, int) error { return inOrder(chargeByKey, addToBalance)(a.DB) })
	require.EqualValues(t, 60, a.Row("charge").Value)
}

const claiming = `SELECT COUNT(*) FROM information_schema.PROCESSLIST
	WHERE db = DATABASE() AND id <> CONNECTION_ID() AND info LIKE '%t\_sequence%'`

func TestOneDeadlockTeachesAProcessThatTheParentComesLast(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "elsewhere an insert does not lock out the writers of its parent")
	a := withPurchaser(t)
	meet := func() error {
		tx := a.DB.Begin()
		defer tx.Rollback()
		require.NoError(t, chargeByKey(tx))
		waiting := make(chan error)
		go func() { waiting <- chargeByKey(a.DB) }()
		apptest.Eventually(t, "the Create waits for the row", func() bool { return a.Server.Int(claiming) > 0 })
		require.NoError(t, addToBalance(tx))
		require.NoError(t, tx.Commit().Error)
		return <-waiting
	}
	apptest.RequireError(t, meet(), nil, "Deadlock", "again")
	require.NoError(t, meet())
	apptest.RequireAllOK(t, a.Audit(a.DB, &Charge{}))
}

func TestBatchForManyParentsDoesNotDeadlockWithOneWhoUpdatesAParentAfterwards(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "only there are the parents locked")
	a := withPurchaser(t)
	a.Create([]Purchaser{{ID: 2}, {ID: 3}, {ID: 4}, {ID: 5}})
	for range 2 {
		tx := a.DB.Begin()
		t.Cleanup(func() { tx.Rollback() })
		require.NoError(t, chargeByKey(tx))
		batch := []Charge{{PurchaserID: 1}, {PurchaserID: 2}, {PurchaserID: 3}, {PurchaserID: 4}, {PurchaserID: 5}}
		waiting := make(chan error, 1)
		go func() { waiting <- a.DB.Create(batch).Error }()
		apptest.Eventually(t, "the Create waits for the row", func() bool { return a.Server.Int(claiming) > 0 })
		require.NoError(t, addToBalance(tx))
		require.NoError(t, tx.Commit().Error)
		require.NoError(t, <-waiting)
	}
	require.EqualValues(t, 12, a.Row("charge").Value)
}

func TestCreateNeedsNoRightOnItsParent(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "only there are the parents read")
	owner := withPurchaser(t)
	user := owner.Server.Name
	owner.Server.Exec("CREATE USER " + user)
	t.Cleanup(func() { owner.Server.Exec("DROP USER " + user) })
	for _, table := range []string{"charges", "t_sequence"} {
		owner.Server.Exec("GRANT ALL ON " + table + " TO " + user)
	}
	a := apptest.Via(t, owner.Server, user+"@tcp("+owner.Server.Addr+")/"+owner.Server.Name)
	require.NoError(t, chargeByKey(a.DB))
	require.NoError(t, chargeByKey(a.DB))
}

type Shipment struct {
	ID          int64 `seq:"shipment_id"`
	PurchaserID int64
	Purchaser   *Purchaser
	No          int64 `seq:"shipment,gapless"`
	Fees        []Fee
}

type Fee struct {
	ID         int64
	ShipmentID int64
}

func (*Fee) AfterCreate(tx *gorm.DB) error { return addToBalance(tx) }

func TestCreatesWhoseChildrenUpdateTheParentTakeTurns(t *testing.T) {
	a := withPurchaser(t).Migrate(&Shipment{}, &Fee{})
	apptest.Repeatedly(t, 10, func(int, int) error { return a.DB.Create(&Shipment{PurchaserID: 1, Fees: []Fee{{}}}).Error })
	require.EqualValues(t, 40, a.Row("shipment").Value)
}

func TestCreatesWhoseTriggerUpdatesTheParentTakeTurns(t *testing.T) {
	testdb.Only(t, testdb.MySQL, "only there are the parents locked")
	a := withPurchaser(t)
	a.Server.Exec("CREATE TRIGGER charged AFTER INSERT ON charges FOR EACH ROW " +
		"UPDATE purchasers SET balance = balance + 1 WHERE id = NEW.purchaser_id")
	apptest.Repeatedly(t, 10, func(int, int) error { return chargeByKey(a.DB) })
	require.EqualValues(t, 40, a.Row("charge").Value)
}

func TestSavingNumberedRecordsDoesNotWaitForTheirParent(t *testing.T) {
	a := withPurchaser(t)
	if a.Server.Engine == testdb.MySQL && checksForeignKeysItself(t, a) {
		t.Skip("since MySQL 9.6 an upsert waits for the parent, also with plain GORM")
	}
	charges := []Charge{{PurchaserID: 1}, {PurchaserID: 1}}
	a.Create(charges)
	a.Hold("UPDATE purchasers SET balance = 1 WHERE id = 1")

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	require.NoError(t, a.WithoutPlugin().WithContext(ctx).Save(charges).Error)
	require.NoError(t, a.DB.WithContext(ctx).Save(charges).Error)
}

// checksForeignKeysItself reports whether MySQL no longer leaves that to InnoDB.
func checksForeignKeysItself(t *testing.T, a *apptest.App) bool {
	var settings []struct{ Value string }
	require.NoError(t, a.DB.Raw("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'").Scan(&settings).Error)
	return len(settings) == 1 && settings[0].Value == "OFF"
}
