//go:build cluster

package vitess

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
	"github.com/seqplugin/seqplugin/tests/testkit/vitess"
)

func TestFlooredKeysOfShardedRecordsSurviveARowThatWentBack(t *testing.T) {
	type Parcel struct {
		ID int64 `gorm:"primaryKey;autoIncrement:false"`
	}
	for name, tag := range map[string]string{"named": "parcel_id,step=10,timefloor", "pertable": "id,pertable,step=10,timefloor"} {
		t.Run(name, func(t *testing.T) {
			createTable(t, vitess.Sharded, "parcels", &Parcel{})
			newProcess := func() *traffic.App { return appOn(t, vitess.Sharded, seqplugin.WithTag(Parcel{}, "ID", tag)) }
			began := time.Now()
			var keys []int64
			store := func(app *traffic.App) {
				for range 5 {
					parcels := make([]Parcel, 7)
					require.NoError(t, app.DB.Create(parcels).Error)
					for _, parcel := range parcels {
						keys = append(keys, parcel.ID)
					}
				}
			}
			running := newProcess()
			require.NoError(t, running.Seq.Setup(t.Context(), &Parcel{}))
			store(running)
			requireOnBothShards(t, "parcels")

			require.NoError(t, running.DB.Exec("DELETE FROM parcels").Error)
			require.NoError(t, running.DB.Exec("UPDATE "+sequenceTable+" SET value = 0").Error)
			store(newProcess())
			require.NoError(t, running.DB.Exec("UPDATE "+sequenceTable+" SET value = 0").Error)
			store(running)
			traffic.RequireFloored(t, keys, began)
		})
	}
}
