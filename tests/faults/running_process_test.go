package faults

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
)

func TestPerTableRowIsMadeAgainAboveWhatTheProcessHasClaimed(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithoutPrefetch(), seqplugin.WithFixedStep())
	require.NoError(t, a.DB.AutoMigrate(&models.Member{}))
	require.EqualValues(t, 1, models.CreateMember(a, a.DB))
	a.Exec("DELETE FROM t_sequence")

	members := make([]models.Member, 1500)
	a.Create(members)
	require.Equal(t, []int64{2, 1501}, []int64{members[0].ID, members[1499].ID})
	require.EqualValues(t, 2000, a.Row("members.id").Value)
}

func TestDerivedRowIsMadeAgainAboveWhatTheProcessHasClaimed(t *testing.T) {
	for _, depots := range []int{1, 6} {
		a := apptest.OnServer(t).Migrate(&parcel{})
		a.Create(parcelsFor(depots))
		a.Exec("DELETE FROM parcels") // so that only the process knows of the numbers
		a.Exec("DELETE FROM t_sequence WHERE name <> 'parcel'")

		parcels := parcelsFor(depots)
		a.Create(parcels)
		for _, each := range parcels {
			require.EqualValues(t, 2, each.No)
		}
	}
}

func TestDeletedRowOfASequenceIsNotMadeAgain(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 1})
	a.Next("s")
	a.Exec("DELETE FROM t_sequence")
	apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrNotFound, `"s"`)
}

func TestFailedGaplessBatchCountsForTheRowThatFailed(t *testing.T) {
	type Bill struct {
		ID     int64
		Tenant string `gorm:"size:8"`
		No     int64  `seq:"bill,scope=Tenant,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "bill", Max: 1}).Migrate(&Bill{})
		a.Create(&Bill{Tenant: "b"})
		require.ErrorIs(t, a.DB.Create([]Bill{{Tenant: "a"}, {Tenant: "b"}}).Error, seqplugin.ErrExhausted)
		require.Zero(t, a.Stats("bill:s=a").Failures)
		require.EqualValues(t, 1, a.Stats("bill:s=b").Failures)
	})
}

func TestRefusedLoginOfTheClaimPoolNamesTheCure(t *testing.T) {
	direct := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 1})
	server := direct.Server
	server.SkipIfUnsupported(t, "CREATE USER")
	link := relay.Start(t, server.Addr)
	a := apptest.Via(t, server, strings.Replace(apptest.DSNWithoutDDL(t, server), server.Addr, link.Addr(), 1))
	a.Next("s")

	server.Exec("ALTER USER " + server.Name + a.Pick(apptest.PerEngine{
		MySQL:    " IDENTIFIED BY 'rotated'",
		Postgres: " PASSWORD 'rotated' NOLOGIN", // the test's server may ask for no password
	}))
	link.Cut() // ends the connection, as its lifetime would
	link.Restore()
	apptest.RequireError(t, a.NextErr("s"), nil, "logs in anew", "WithClaimPool")
}
