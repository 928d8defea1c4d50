package followers

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// collide edits a stored invoice to hold the next number, 2, so that a Create meets the index.
func collide(a *apptest.App) {
	a.T.Helper()
	create(a, "a")
	a.Exec("UPDATE invoices SET no = ?", printed(2).No)
	refused := invoice("b")
	require.ErrorIs(a.T, a.DB.Create(&refused).Error, seqplugin.ErrRegressed)
}

func TestNumberThatCollidedIsGivenOnceTheEditIsUndone(t *testing.T) {
	onEachEngine(t, func(_ *testing.T, a *apptest.App) {
		collide(a)
		a.Exec("UPDATE invoices SET no = ?", printed(1).No)
		requireNumbers(a, create(a, "b"), 2)
	})
}

func TestRewindAfterATrialWithACollisionStartsAtOne(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		collide(a)
		last := create(a, "b")[0]
		a.Exec("DELETE FROM invoices")
		require.NoError(t, a.Seq.Rewind(a.DB, &last, "No"))
		requireNumbers(a, create(a, "c", "d"), 1, 2)
	})
}

func TestFollowerIsNotPrintedFromASourceThatIsLeftOut(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		omitted := invoice("a")
		omitted.Counter = 40
		require.NoError(t, a.DB.Omit("Counter").Create(&omitted).Error)
		omitted.Counter = 0
		requireColumns(a, columns{}, omitted)
	})
}

func TestImportWithSelectFillsOnlyTheManualFollowersThatItStores(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		imported := invoice("a")
		imported.Counter = 40
		require.NoError(t, a.DB.Clauses(seqplugin.AllowPreset()).Select("TenantID", "Order", "IssuedAt", "Counter", "No").Create(&imported).Error)
		requireColumns(a, columns{Counter: 40, No: printed(40).No}, imported)
	}, manual)
}

func TestUpsertThatSetsTheSourceByAnExpressionIsRefused(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		create(a, "a")
		hit := invoice("a")
		hit.Counter = 40
		set := clause.Assignments(map[string]any{"counter": gorm.Expr(a.Proposed("counter"))})
		err := a.DB.Clauses(seqplugin.AllowPreset(), clause.OnConflict{Columns: byOrder, DoUpdates: set}).Create(&hit).Error
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "Invoice.No", "AssignmentColumns")
	})
}

func TestSetupWarnsOfAFollowerThatNoIndexProtects(t *testing.T) {
	type Bill struct {
		ID      int64
		At      time.Time
		Counter int64  `seq:"bill,reset=yearly,date=At,gapless"`
		No      string `gorm:"size:20" seq:".Counter,format=B{yyyy}-{seq:3}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Bill{})
		require.Contains(t, strings.Join(a.Warnings.All(), "\n"), "Bill.No, which has no unique index")
	})
}

func TestSetupRefusesAFollowersIndexThatLacksAHiddenScope(t *testing.T) {
	type Bill struct {
		ID       int64
		TenantID int64
		Counter  int64  `seq:"bill,scope=TenantID,gapless"`
		No       string `gorm:"size:20;uniqueIndex" seq:".Counter,format=B-{seq:3}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&Bill{}))
		err := a.Seq.Setup(t.Context(), &Bill{})
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "Bill.No", "add the scope to the index")
	})
}

func TestNumberOfAnEarlierCounterIsNotPrintedInThePeriodOfANewOne(t *testing.T) {
	type Referenced struct {
		ID  int64
		No  string  `gorm:"size:32;uniqueIndex"`
		Ref *string `gorm:"size:32;uniqueIndex"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		var old, next Referenced
		a.AnotherProcess(seqplugin.WithTag(Referenced{}, "No", "ref,format=I-{seq:3},gapless")).Migrate(&Referenced{}).Create(&old)
		yearly := a.AnotherProcess(
			seqplugin.WithTag(Referenced{}, "No", "ref,format=INV-{yyyy}-{seq:3},was=I-{seq:3},reset=yearly,gapless"),
			seqplugin.WithTag(Referenced{}, "Ref", ".No,format=R{yyyy}{seq:3}")).Migrate(&Referenced{})
		require.NoError(t, yearly.Seq.Assign(yearly.DB, &old, "Ref"))
		require.Nil(t, old.Ref)
		yearly.Create(&next)
		require.Equal(t, "INV-2026-001", next.No)
	})
}

func TestSetNextRefusesANumberThatAFollowerCannotPrint(t *testing.T) {
	type Followed struct {
		ID      int64
		Counter int64  `seq:"followed,gapless"`
		No      string `gorm:"size:32;uniqueIndex" seq:".Counter,format=INV-{seq:5}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Followed{}).Create(&Followed{})
		require.ErrorIs(t, a.Seq.SetNext(a.DB, &Followed{}, "No", 820100), seqplugin.ErrExhausted)
		require.NoError(t, a.Seq.SetNext(a.DB, &Followed{}, "No", 8201))
	})
}
