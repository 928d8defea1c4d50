//go:build cluster

package vitess

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

func TestStoredNumbersAreReadWithNoKeyspaceInTheDSN(t *testing.T) {
	type Bale struct {
		ID int64  `gorm:"primaryKey;autoIncrement:false" seq:"id,pertable"`
		No string `gorm:"size:16" seq:"bale,format=B{seq}"`
	}
	type Unborn struct {
		ID int64 `seq:"unborn"`
	}
	for _, keyspace := range []string{"", "@primary"} {
		for name, start := range map[string]func(*testing.T, *traffic.App) error{
			"Setup": func(t *testing.T, app *traffic.App) error { return app.Seq.Setup(t.Context(), &Bale{}, &Unborn{}) },
			"Sync":  func(_ *testing.T, app *traffic.App) error { return app.Seq.Sync(app.DB.Where("id > 0"), &Bale{}) },
		} {
			t.Run(name+keyspace, func(t *testing.T) {
				createTable(t, vitess.Sharded, "bales", &Bale{})
				require.NoError(t, plainGORM(t, vitess.Sharded).Create(&Bale{ID: 40, No: "B417"}).Error)
				app := appOn(t, keyspace)
				require.NoError(t, start(t, app))

				var bale Bale
				require.NoError(t, app.DB.Create(&bale).Error)
				require.Equal(t, Bale{ID: 41, No: "B418"}, bale)
			})
		}
	}
}

func TestVitessIsRecognisedWhateverVersionItReports(t *testing.T) {
	require.NoError(t, cluster.Restart("--mysql-server-version=8.4.2"))
	t.Cleanup(func() { require.NoError(t, cluster.Restart()) })
	createTable(t, vitess.Other, "invoices", &traffic.Invoice{})
	app := appOn(t, vitess.Other)
	var version string
	require.NoError(t, app.DB.Raw("SELECT @@version").Scan(&version).Error)
	require.Equal(t, "8.4.2", version)

	require.NoError(t, app.Seq.Setup(t.Context(), &traffic.Invoice{}))
	require.ErrorContains(t, app.DB.Create(&traffic.Invoice{}).Error, refusal)
}
