package faults

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/traffic"
)

const fileRestores = 100

func TestFlooredKeysNeverRepeatAfterRestoresOfAnSQLiteFile(t *testing.T) {
	for _, tag := range []string{"id,timefloor", "id,pertable,timefloor"} {
		t.Run(tag, func(t *testing.T) { require.Zero(t, traffic.Repeats(keysAcrossRestores(t, tag))) })
	}
	t.Run("the control", func(t *testing.T) {
		require.GreaterOrEqual(t, traffic.Repeats(keysAcrossRestores(t, "id")), fileRestores)
	})
}

// keysAcrossRestores returns every key that was stored, also those of the records that a restore took.
// Each copy is restored four times. A process runs throughout, and a new one follows every fifth restore.
func keysAcrossRestores(t *testing.T, tag string) (keys []int64) {
	if !apptest.WithSQLite {
		t.Skip("an earlier run has covered SQLite")
	}
	type Parcel struct{ ID int64 }
	file, clock := filepath.Join(t.TempDir(), "app.db"), apptest.NewClock()
	newProcess := func() *apptest.App {
		a := apptest.Open(t, sqlite.Open(file+"?_pragma=synchronous(0)"), &gorm.Config{},
			seqplugin.WithTag(Parcel{}, "ID", tag), seqplugin.WithClock(clock.Now))
		pool, err := a.DB.DB()
		require.NoError(t, err)
		pool.SetMaxIdleConns(0) // SQLite forbids replacing a file that is open
		return a
	}
	store := func(a *apptest.App) {
		parcels := make([]Parcel, 2)
		a.Create(parcels)
		keys = append(keys, parcels[0].ID, parcels[1].ID)
	}

	running := newProcess().Migrate(&Parcel{})
	var saved []byte
	for restore := range fileRestores {
		if restore%4 == 0 {
			var err error
			saved, err = os.ReadFile(file)
			require.NoError(t, err)
		}
		store(running)
		require.NoError(t, os.WriteFile(file, saved, 0o600))
		clock.Set(clock.Now().Add(time.Millisecond))
		if restore%5 == 0 {
			store(newProcess())
		}
	}
	store(running)
	require.Less(t, running.Count(&Parcel{}), int64(len(keys)-fileRestores), "the restores took no records")
	return keys
}
