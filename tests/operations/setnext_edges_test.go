package operations

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestSetNextDropsWhatThisProcessHoldsOfAnEarlierPass(t *testing.T) {
	a := apptest.OnServer(t, seqplugin.WithTag(&voucher{}, "No", "voucher,cycle"))
	a.Define(seqplugin.Sequence{Name: "voucher", Value: 90, Max: 100, Step: 10}).Migrate(&voucher{})
	require.EqualValues(t, 91, a.Next("voucher"))
	require.EqualValues(t, 1, a.AnotherProcess().Next("voucher"))
	require.NoError(t, a.Seq.SetNext(a.DB, voucher{}, "No", 50))
	require.EqualValues(t, 50, a.Next("voucher"))
}

func TestSetNextOfANumberedRecordNeedsNoSecondConnection(t *testing.T) {
	type Receipt struct {
		ID int64
		No string `gorm:"size:32" seq:"receipt,string,reset=daily"`
	}
	a := apptest.OnSQLite(t, seqplugin.WithTimeout(time.Second)).LimitToOneConnection().Migrate(&Receipt{})
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		var receipt Receipt
		require.NoError(t, tx.Create(&receipt).Error)
		return a.Seq.SetNext(tx, &receipt, "No", 50)
	}))
	require.Regexp(t, "050$", a.PeekAt(a.DB, &Receipt{}, "No"))
}

func TestSetNextAndExtendStayWithinTheSequenceTablesColumn(t *testing.T) {
	const beyondInt = 1 << 31
	a := apptest.OnServer(t).Define(seqplugin.Sequence{Name: "voucher", Max: 2 * beyondInt}, seqplugin.Sequence{Name: "small", Max: 9})
	a.RetypeValue("int")
	a = a.AnotherProcess().Migrate(&voucher{})

	apptest.RequireError(t, a.Seq.SetNext(a.DB, voucher{TenantID: 7}, "No", beyondInt), seqplugin.ErrExhausted, "2147483647")
	require.Equal(t, "1", a.PeekAt(a.DB, voucher{TenantID: 7}, "No"))

	apptest.RequireError(t, a.Seq.Extend(t.Context(), "small", beyondInt), seqplugin.ErrInvalidSequence, "2147483647", "bigint")
	require.EqualValues(t, 9, a.Row("small").Max)
	require.NoError(t, a.Seq.Extend(t.Context(), "small", beyondInt-1))
}
