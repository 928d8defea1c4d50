package adoption

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestSetupSizesNewRowsToTheirFields(t *testing.T) {
	type Sized struct {
		ID       int64  `seq:"wide"`
		Small    int16  `seq:"narrowest"`
		Unsigned uint32 `seq:"narrowest"`
		Tagged   int64  `gorm:"size:24" seq:"by size"`
		Typed    int64  `gorm:"type:tinyint unsigned" seq:"by type"`
		Padded   string `seq:"padded,format=A{seq:4}"`
		Standard string `seq:"standard,string"`
		Mixed    int64  `seq:"standard"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.Seq.Setup(t.Context(), &Sized{}), "before the model has a table")
		require.False(t, a.DB.Migrator().HasTable(&Sized{}))
		for name, want := range map[string]int64{
			"wide": 1<<53 - 1, "narrowest": math.MaxInt16, "by size": 1<<23 - 1, "by type": 255, "padded": 9999, "standard": 99999999,
		} {
			require.Equal(t, want, a.Row(name).Max, name)
		}
	})
}

func TestSetupStartsAboveEveryColumnThatASequenceFeeds(t *testing.T) {
	type Cat struct {
		ID int64 `seq:"pet"`
	}
	type Dog struct {
		ID int64 `seq:"pet"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&Cat{}, &Dog{}))
		a.Create(&Cat{ID: 5})
		a.Create(&Dog{ID: 1 << 60})
		a.Migrate(&Cat{}, &Dog{})
		require.Equal(t, seqplugin.Sequence{Name: "pet", Code: "00000", Value: 1 << 60, Max: math.MaxInt64, Step: 1000}, a.Row("pet"))
	})
}

func TestSetupHeedsColumnsNarrowerThanTheirFields(t *testing.T) {
	a := apptest.OnServer(t)
	column, most := "mediumint unsigned", 1<<24-1
	if a.OnPostgres() {
		column, most = "smallint", math.MaxInt16
	}
	a.Exec("CREATE TABLE legacy_users (id " + column + " PRIMARY KEY)")
	require.NoError(t, a.Seq.Setup(t.Context(), &LegacyUserWithTag{}))
	require.EqualValues(t, most, a.Server.Int("SELECT max FROM t_sequence"))

	a.RetypeValue("int")
	type Wide struct {
		ID int64 `seq:"wide"`
	}
	require.EqualValues(t, math.MaxInt32, a.Migrate(&Wide{}).Row("wide").Max)
}

func TestSetupWillNotGuessWhereStoredNumbersStand(t *testing.T) {
	type PerTenant struct {
		TenantID int
		N        int `seq:"seq1,scope=TenantID,reset=yearly"` // no record tells its year
	}
	for name, stored := range map[string]any{"string": &models.Order{ID: 1, No: "A-17"}, "derived": &PerTenant{TenantID: 1, N: 17}} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				require.NoError(t, a.DB.AutoMigrate(stored))
				a.Create(stored)
				apptest.RequireError(t, a.Seq.Setup(t.Context(), stored), seqplugin.ErrNotFound, `"seq1"`, "Define")
				require.Zero(t, a.Count(&seqplugin.Sequence{}))
				a.Define(seqplugin.Sequence{Name: "seq1", Value: 17}).Migrate(stored)
			})
		})
	}
}

func TestSetupNeedsNoDDLRightsWhenTheTableExists(t *testing.T) {
	admin := apptest.OnServer(t).Define()
	require.NoError(t, admin.DB.AutoMigrate(&models.Order{}))
	a := apptest.Via(t, admin.Server, apptest.DSNWithoutDDL(t, admin.Server))
	require.ErrorContains(t, a.DB.Exec("CREATE TABLE IF NOT EXISTS t_sequence (n int)").Error,
		a.Pick(apptest.PerEngine{MySQL: "Error 1142", Postgres: "42501"}))
	require.NoError(t, a.Seq.Setup(t.Context(), &models.Order{}))
	a.Create(&models.Order{})
}

func TestSetupRefusesWhatIsNoModel(t *testing.T) {
	a := apptest.OnServer(t)
	for _, model := range []any{nil, 7, "orders"} {
		apptest.RequireError(t, a.Seq.Setup(t.Context(), model), nil, "GORM model")
	}
}
