package operations

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

type datedSlip struct {
	ID int64
	No string `gorm:"size:20" seq:"slip,format={yyyy}{MM}{dd}-{seq:4},cycle"`
}

func requirePeekThenCreate(a *apptest.App, want string) {
	a.T.Helper()
	var slip datedSlip
	require.Equal(a.T, want, a.PeekAt(a.DB, &slip, "No"))
	a.Create(&slip)
	require.Equal(a.T, want, slip.No)
}

func TestPeekSkipsTheStepThatJavaUses(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithJavaInterop())
	a.Define(seqplugin.Sequence{Name: "slip", Max: 9999, Step: 1000}).Migrate(&datedSlip{})
	requirePeekThenCreate(a, "20261225-1001")
}

func TestPeekPassesOverABlockThatMidnightHasEnded(t *testing.T) {
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "slip", Max: 9999, Step: 1000}).Migrate(&datedSlip{})
	requirePeekThenCreate(a, "20261225-0001")
	requirePeekThenCreate(a, "20261225-0002")
	a.Clock.Set(apptest.Christmas.AddDate(0, 0, 1))
	requirePeekThenCreate(a, "20261226-1001")
}
