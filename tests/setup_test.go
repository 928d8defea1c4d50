package tests

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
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
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.seq.Setup(t.Context(), &Sized{}), "before the model has a table")
		require.False(t, a.db.Migrator().HasTable(&Sized{}))
		for name, want := range map[string]int64{
			"wide": 1<<53 - 1, "narrowest": math.MaxInt16, "by size": 1<<23 - 1, "by type": 255, "padded": 9999, "standard": 99999999,
		} {
			require.Equal(t, want, a.row(name).Max, name)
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
	onEachEngine(t, func(t *testing.T, a *app) {
		require.NoError(t, a.db.AutoMigrate(&Cat{}, &Dog{}))
		a.create(&Cat{ID: 5})
		a.create(&Dog{ID: 1 << 60})
		a.migrate(&Cat{}, &Dog{})
		require.Equal(t, seqplugin.Sequence{Name: "pet", Code: "00000", Value: 1 << 60, Max: math.MaxInt64, Step: 1000}, a.row("pet"))
	})
}

func TestSetupHeedsColumnsNarrowerThanTheirFields(t *testing.T) {
	a := serverApp(t)
	column, most := "mediumint unsigned", 1<<24-1
	if a.onPostgres() {
		column, most = "smallint", math.MaxInt16
	}
	a.exec("CREATE TABLE legacy_users (id " + column + " PRIMARY KEY)")
	require.NoError(t, a.seq.Setup(t.Context(), &LegacyUserWithTag{}))
	require.EqualValues(t, most, a.server.Int("SELECT max FROM t_sequence"))

	a.retypeValue("int")
	type Wide struct {
		ID int64 `seq:"wide"`
	}
	require.EqualValues(t, math.MaxInt32, a.migrate(&Wide{}).row("wide").Max)
}

func TestSetupWillNotGuessWhereStoredNumbersStand(t *testing.T) {
	type PerTenant struct {
		TenantID int
		N        int `seq:"seq1,scope=TenantID,reset=yearly"` // no record tells its year
	}
	for name, stored := range map[string]any{"string": &Order{ID: 1, No: "A-17"}, "derived": &PerTenant{TenantID: 1, N: 17}} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *app) {
				require.NoError(t, a.db.AutoMigrate(stored))
				a.create(stored)
				requireError(t, a.seq.Setup(t.Context(), stored), seqplugin.ErrNotFound, `"seq1"`, "Define")
				require.Zero(t, a.count(&seqplugin.Sequence{}))
				a.define(seqplugin.Sequence{Name: "seq1", Value: 17}).migrate(stored)
			})
		})
	}
}

func TestSetupWarnsOfARowBehindItsKeys(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "seq1", Value: 10}).migrate(&Order{})
		a.create(&Order{ID: 10, No: "a"})
		require.Empty(t, a.migrate(&Order{}).warnings.all())

		a.create(&Order{ID: 11, No: "b"})
		require.Len(t, a.migrate(&Order{}).warnings.all(), 1)
		require.Regexp(t, `"seq1".*Order\.ID.*Advance`, a.warnings.all()[0])
		require.EqualValues(t, 10, a.row("seq1").Value)
	})
}

func TestSetupNeedsNoDDLRightsWhenTheTableExists(t *testing.T) {
	admin := serverApp(t).define()
	require.NoError(t, admin.db.AutoMigrate(&Order{}))
	a := appVia(t, admin.server, dsnWithoutDDL(t, admin.server))
	require.ErrorContains(t, a.db.Exec("CREATE TABLE IF NOT EXISTS t_sequence (n int)").Error, a.pick(perEngine{mysql: "Error 1142", postgres: "42501"}))
	require.NoError(t, a.seq.Setup(t.Context(), &Order{}))
	a.create(&Order{})
}

func TestSetupRefusesWhatIsNoModel(t *testing.T) {
	a := serverApp(t)
	for _, model := range []any{nil, 7, "orders"} {
		requireError(t, a.seq.Setup(t.Context(), model), nil, "GORM model")
	}
}
