package create

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestModelWithoutTagsCostsNoAllocation(t *testing.T) {
	a := apptest.OnSQLite(t)
	tx := a.DB.Model(&models.Item{})
	require.NoError(t, tx.Statement.Parse(&models.Item{}))
	for _, name := range []string{"fill", "before_insert", "after_insert", "finish"} {
		callback := a.DB.Callback().Create().Get("seqplugin:" + name)
		require.Zero(t, testing.AllocsPerRun(100, func() { callback(tx) }), name)
	}
}

func TestCreateSendsOnlyItsInsertsWhileNumbersAreCached(t *testing.T) {
	t.Run("auto", requireOnlyInserts[models.AutoItem])
	t.Run("plain", requireOnlyInserts[models.PlainItem])
}

func requireOnlyInserts[T models.KeyStyle](t *testing.T) {
	_, link, direct := apptest.Relayed(t, seqplugin.Sequence{Name: "id"})
	direct.Migrate(&basket[T]{}, new(T))
	a := apptest.Via(t, direct.Server, direct.Server.DSNVia(link.Addr(), apptest.Unprepared(direct.Server)))
	sent := func(value any) int {
		before := apptest.RoundTrips(link)
		a.Create(value)
		return apptest.RoundTrips(link) - before - len([]string{"BEGIN", "COMMIT"})
	}
	sent(&basket[T]{Items: make([]T, 1)})

	require.Equal(t, 1, sent(models.One[T](models.Item{Email: apptest.Ptr("a")})))
	require.Equal(t, 1, sent(make([]T, 100)))
	require.Equal(t, 2, sent(&basket[T]{Items: make([]T, 3)}), "a parent with new children")
}
