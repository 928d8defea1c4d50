package followers

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestPreviewThatAFormSendsBackOpensNoGap(t *testing.T) {
	onEachEngine(t, func(_ *testing.T, a *apptest.App) {
		sent := invoice("a")
		sent.No = a.PeekAt(a.DB, &sent, "No")
		a.Create(&sent)
		requireNumbers(a, append([]Invoice{sent}, create(a, "b")...), 1, 2)
	})
}

func TestRewindDoesNotRepeatTheStringOfAnInvoiceThatMovedToAnotherYear(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		batch := create(a, "a", "b", "c")
		require.NoError(t, a.DB.Model(&batch[2]).Update("IssuedAt", batch[2].IssuedAt.AddDate(1, 0, 0)).Error)
		require.NoError(t, a.Seq.Rewind(a.DB, &batch[0], "No"))
		requireNumbers(a, create(a, "d"), 4)
	})
}

func TestFollowerThatPrintsTheRowsCodeIsBackfilledOnOneConnection(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		batch := create(a.LimitToOneConnection(), "a", "b")
		want := batch[1].columns()
		a.Exec("UPDATE invoices SET reference = ''")
		require.NoError(t, a.Seq.Assign(a.DB, batch))
		requireColumns(a, want, batch[1])
	}, tagged("Reference", ".Counter,format={code}/{yyyy}/{seq:5}"))
}

func TestTwoProcessesThatCreateUpsertAndAssignKeepTheColumnsTogether(t *testing.T) {
	const rounds = 6
	a := apptest.OnServer(t).Migrate(&Customer{}, &Invoice{})
	create(a, "shared")
	drafts := make([]Invoice, 2*rounds)
	for i := range drafts {
		drafts[i] = invoice(fmt.Sprint("draft ", i))
	}
	require.NoError(t, a.WithoutPlugin().Create(&drafts).Error)

	processes := []*apptest.App{a, a.AnotherProcess()}
	apptest.Repeatedly(t, rounds, func(worker, round int) error {
		p := processes[worker%2]
		batch := invoices("shared", fmt.Sprint("new ", round), fmt.Sprint("own ", worker, round))
		if err := p.DB.Clauses(conflicts["all"]).Create(&batch).Error; err != nil {
			return err
		}
		if err := p.DB.Create(apptest.Ptr(invoice(fmt.Sprint("plain ", worker, round)))).Error; err != nil {
			return err
		}
		return p.Seq.Assign(p.DB, []Invoice{{ID: drafts[2*round+1].ID}, {ID: drafts[2*round].ID}})
	})
	var all []Invoice
	require.NoError(t, a.DB.Order("counter").Find(&all).Error)
	requireNumbers(a, all, apptest.Span(1, 1+rounds*(1+2+2*4))...)
}

func TestDatedFollowerPassesYesterdaysBlockOfASequenceThatWraps(t *testing.T) {
	type Pass struct {
		ID int64
		N  int64  `seq:"pass"`
		No string `gorm:"size:20" seq:".N,format={yyyy}{MM}{dd}-{seq:2}"`
	}
	idle := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "pass", Max: 20, Step: 10}).Migrate(&Pass{})
	busy := idle.AnotherProcess()
	idle.Create(&Pass{})
	busy.Create(make([]Pass, 10))
	idle.Clock.Set(apptest.Christmas.AddDate(0, 0, 1))
	busy.Clock.Set(apptest.Christmas.AddDate(0, 0, 1))
	idle.Create(&Pass{})
	busy.Create(make([]Pass, 3))
	idle.Create(&Pass{})
	var stored []string
	require.NoError(t, idle.DB.Model(&Pass{}).Pluck("no", &stored).Error)
	apptest.RequireDistinct(t, stored)
}
