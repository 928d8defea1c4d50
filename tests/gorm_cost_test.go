package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
)

func TestModelWithoutTagsCostsNoAllocation(t *testing.T) {
	a := sqliteApp(t)
	tx := a.db.Model(&item{})
	require.NoError(t, tx.Statement.Parse(&item{}))
	for _, name := range []string{"fill", "before_insert", "after_insert", "finish"} {
		callback := a.db.Callback().Create().Get("seqplugin:" + name)
		require.Zero(t, testing.AllocsPerRun(100, func() { callback(tx) }), name)
	}
}

func TestCreateSendsOnlyItsInsertsWhileNumbersAreCached(t *testing.T) {
	t.Run("auto", requireOnlyInserts[autoItem])
	t.Run("plain", requireOnlyInserts[plainItem])
}

func requireOnlyInserts[T keyStyle](t *testing.T) {
	_, link, direct := relayedApp(t, seqplugin.Sequence{Name: "id"})
	direct.migrate(&basket[T]{}, new(T))
	a := appVia(t, direct.server, direct.server.DSNVia(link.Addr(), unprepared(direct.server)))
	sent := func(value any) int {
		before := roundTrips(link)
		a.create(value)
		return roundTrips(link) - before - len([]string{"BEGIN", "COMMIT"})
	}
	sent(&basket[T]{Items: make([]T, 1)})

	require.Equal(t, 1, sent(one[T](item{Email: ptr("a")})))
	require.Equal(t, 1, sent(make([]T, 100)))
	require.Equal(t, 2, sent(&basket[T]{Items: make([]T, 3)}), "a parent with new children")
}
