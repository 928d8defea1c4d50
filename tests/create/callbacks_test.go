package create

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

type Reading struct {
	ID int64 `gorm:"primaryKey;autoIncrement:false" seq:"id,pertable"`
}

// afterBegin puts a callback where one that was registered before the plugin, ahead of the hooks, runs.
func afterBegin(t *testing.T, a *apptest.App, callback func(*gorm.DB)) {
	require.NoError(t, a.DB.Callback().Create().Before("seqplugin:fill").Register("app:early", callback))
}

func TestAnEarlyCallbackChoosesTheTableAndSoTheCounter(t *testing.T) {
	for name, modelsTableExists := range map[string]bool{"beside the model's table": true, "with no such table": false} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				if modelsTableExists {
					require.NoError(t, a.DB.AutoMigrate(&Reading{}))
				}
				require.NoError(t, a.DB.Table("readings_2027").AutoMigrate(&Reading{}))
				a.Exec("INSERT INTO readings_2027 (id) VALUES (70)")
				afterBegin(t, a, func(db *gorm.DB) { db.Statement.Table = "readings_2027" })

				for _, want := range []int64{71, 72} {
					reading := Reading{}
					a.Create(&reading)
					require.Equal(t, want, reading.ID)
				}
			})
		})
	}
}

func TestAnEarlyCallbackFindsTheKeyBlank(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		afterBegin(t, a.Migrate(&Reading{}), func(db *gorm.DB) {
			if first := &db.Statement.Dest.([]Reading)[0]; first.ID == 0 {
				first.ID = 900
			}
		})
		readings := make([]Reading, 3)
		a.Create(readings)
		require.Equal(t, []Reading{{900}, {1}, {2}}, readings)
	})
}

func TestAnEarlyCallbackMayReplaceTheRecords(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		replacement := make([]Reading, 3)
		afterBegin(t, a.Migrate(&Reading{}), func(db *gorm.DB) {
			db.Statement.Dest, db.Statement.ReflectValue = replacement, reflect.ValueOf(replacement)
		})
		given := make([]Reading, 2)
		a.Create(given)
		require.Equal(t, make([]Reading, 2), given)
		require.EqualValues(t, 3, a.Count(&Reading{}))
		require.NotContains(t, replacement, Reading{})
	})
}
