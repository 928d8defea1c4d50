package adoption

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

type Sale struct {
	ID       int64
	TenantID int64  `gorm:"uniqueIndex:tenant_sale"`
	No       string `gorm:"size:16;uniqueIndex:tenant_sale" seq:"sale,format=#{seq},scope=TenantID,start=1001,gapless"`
}

func createSale(a *apptest.App, tenant int64) string {
	sale := Sale{TenantID: tenant}
	a.Create(&sale)
	return sale.No
}

func TestEachCounterBeginsAtStartUnlessItsRecordsAreHigher(t *testing.T) {
	for name, start := range map[string]func(*apptest.App){
		"Setup": func(a *apptest.App) { a.Migrate(&Sale{}) },
		"Sync":  func(a *apptest.App) { a.Sync(&Sale{}) },
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				start(a.Holding([]Sale{{TenantID: 1, No: "#17"}, {TenantID: 2, No: "#1001"}, {TenantID: 2, No: "#1002"}}))
				require.EqualValues(t, 1001, a.Row("sale").Min)
				for tenant, want := range map[int64]string{1: "#1001", 2: "#1003", 3: "#1001"} {
					require.Equal(t, want, a.PeekAt(a.DB, &Sale{TenantID: tenant}, "No"))
					require.Equal(t, want, createSale(a, tenant))
				}
				apptest.RequireAllOK(t, a.Audit(a.DB, &Sale{}))
			})
		})
	}
}

func TestPertableKeyBeginsAtStartWithNoSetup(t *testing.T) {
	for stored, want := range map[int64]int64{40: 1001, 7000: 7001} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Holding([]models.Member{{ID: stored}})
			require.Equal(t, fmt.Sprint(want), a.PeekAt(a.DB, &models.Member{}, "ID"))
			require.Equal(t, want, models.CreateMember(a, a.DB))
		}, seqplugin.WithTag(models.Member{}, "ID", "id,pertable,start=1001"))
	}
}

func TestStartBeyondTheStandardWidthGetsRoom(t *testing.T) {
	a := apptest.OnSQLite(t, seqplugin.WithTag(Sale{}, "No", "sale,format=#{seq},start=5000000000")).Migrate(&Sale{})
	require.Equal(t, "#5000000000", createSale(a, 1))
	require.Equal(t, "#5000000001", createSale(a, 1))
}

func TestStartThatNoColumnHoldsIsRefused(t *testing.T) {
	type Tiny struct {
		ID int16 `seq:"id,pertable,start=40000"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&Tiny{}))
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &Tiny{}), seqplugin.ErrInvalidTag, "Tiny.ID", "start=40000", "32767")
		apptest.RequireError(t, a.DB.Create(&Tiny{}).Error, seqplugin.ErrInvalidTag, "Tiny.ID", "start=40000")
		require.Empty(t, a.Counters())
	})
}

func TestWithStepOneProcessesThatTakeTurnsGetRisingKeys(t *testing.T) {
	for _, tag := range []string{"member,step=1", "id,pertable,step=1"} {
		stepOne := seqplugin.WithTag(models.Member{}, "ID", tag)
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			require.NoError(t, a.DB.AutoMigrate(&models.Member{}))
			if !strings.Contains(tag, "pertable") {
				a.Migrate(&models.Member{})
			}
			var keys []int64
			for _, process := range slices.Repeat([]*apptest.App{a, a.AnotherProcess(stepOne)}, 20) {
				keys = append(keys, models.CreateMember(process, process.DB))
			}
			require.Equal(t, apptest.Span(1, 40), keys)
		}, stepOne)
	}
}

func TestTagChangesNoStepThatExistsAndSetupGivesTheSQL(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "sale"}, seqplugin.Sequence{Name: "sales"})
		before := a.Row("sale")
		a.Migrate(&Sale{}).Sync(&Sale{})
		require.Equal(t, before, a.Row("sale"))
		require.Equal(t, "#1", createSale(a, 7))

		warnings := a.Warnings.All()
		require.Len(t, warnings, 1)
		advice, statement, _ := strings.Cut(warnings[0], "; run ")
		require.Contains(t, advice, "has step 1000, though Sale.No says step=5")
		a.Exec(statement)
		require.Equal(t, []int{5, 5, 1000}, []int{a.Row("sale").Step, a.Row("sale:s=7").Step, a.Row("sales").Step})
		require.Len(t, a.Migrate(&Sale{}).Warnings.All(), 1)
	}, seqplugin.WithTag(Sale{}, "No", "sale,format=#{seq},scope=TenantID,step=5"))
}

func TestTagsOfOneSequenceMayNotDisagree(t *testing.T) {
	type First struct {
		ID int64 `seq:"shared,start=1001,step=10"`
	}
	type Silent struct {
		ID int64 `seq:"shared"`
	}
	type OtherStart struct {
		ID int64 `seq:"shared,start=1"`
	}
	type OtherStep struct {
		ID int64 `seq:"shared,start=1001,step=1"`
	}
	a := apptest.OnSQLite(t).Migrate(&Silent{}, &First{})
	row := a.Row("shared")
	require.Equal(t, []int64{1001, 10}, []int64{row.Min, int64(row.Step)})
	apptest.RequireError(t, a.Seq.Setup(t.Context(), &OtherStart{}), seqplugin.ErrInvalidTag, "OtherStart.ID", "First.ID", "start=1001")
	apptest.RequireError(t, a.DB.Create(&OtherStep{}).Error, seqplugin.ErrInvalidTag, "OtherStep.ID", "First.ID", "step=10")
}
