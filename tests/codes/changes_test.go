package codes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestTagThatSelectsOtherPermutationsIsRefusedByEveryCall(t *testing.T) {
	const scrambled = "order_code,format={fy}{MM}-{seq:8},scramble"
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		createOrder(a.Migrate(&Order{}), Order{})
		before := a.Counters()
		for _, options := range []string{
			",reset=yearly,fiscal=4,alphabet=base32",
			",reset=yearly,fiscal=4,scope=TenantID",
			",reset=yearly,fiscal=7",
			",fiscal=4",
		} {
			changed := a.AnotherProcess(secret, tagged(scrambled+options))
			for call, err := range errorsOfEveryCall(t, changed) {
				t.Run(call+options, func(t *testing.T) {
					apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, "another alphabet, scope, reset or fiscal", "another sequence")
				})
			}
		}
		require.Equal(t, before, a.Counters())
	}, secret, tagged(scrambled+",reset=yearly,fiscal=4"))
}

func TestTagThatKeepsItsPermutationsMayChange(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		createOrder(a.Migrate(&Order{}), Order{})
		changed := a.AnotherProcess(secret, tagged("order_code,format=o{yy}-{seq:9},alphabet=base32,scramble,reset=yearly,fiscal=1,gapless"))
		require.NotEmpty(t, createOrder(changed.Migrate(&Order{}), Order{}))
	}, secret, tagged("order_code,format=ord{yyyy}-{seq:8},alphabet=base32,scramble,reset=yearly"))
}

func TestTagsOfOneScrambledSequenceAgreeOnTheirPermutations(t *testing.T) {
	type Refund struct {
		ID int64
		No string `gorm:"size:16" seq:"order_code,format=ord_{seq:8},alphabet=base36,scramble"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&Order{}, &Refund{}))
		for _, err := range []error{a.Seq.Setup(t.Context(), &Order{}, &Refund{}), a.Seq.Sync(a.DB, &Order{}, &Refund{})} {
			apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "Order.Code", "Refund.No")
		}
		createOrder(a.Migrate(&Order{}), Order{})
		apptest.RequireError(t, a.DB.Create(&Refund{}).Error, seqplugin.ErrInvalidSequence, "another alphabet", "Refund.No")
	}, secret)
}

func TestSyncDoesNotLeapToAStringThatTheSequenceNeverPrinted(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		createOrder(a.Migrate(&Order{}), Order{})
		a.Exec("INSERT INTO orders (tenant_id, code) VALUES (0, 'ord_ZZZZZZZZ')")
		before := a.Counters()
		apptest.RequireError(t, a.Seq.Sync(a.DB, &Order{}), seqplugin.ErrInvalidSequence, "Order.Code", "db.Where", "Advance")
		require.Equal(t, before, a.Counters())

		require.NoError(t, a.Seq.Advance(t.Context(), "order_code", numberOf(a, Order{}, "ord_ZZZZZZZZ")))
		a.Sync(&Order{})
	}, secret)
}

func TestSyncDoesNotStartALostTableUnderAnotherSecret(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Order{}).Create(&[]Order{{}, {}, {}})
		a.Exec("DELETE FROM t_sequence")
		other := a.AnotherProcess(otherSecret)
		apptest.RequireError(t, other.Seq.Sync(other.DB, &Order{}), seqplugin.ErrInvalidSequence, "secret")
		require.Empty(t, a.Counters())
	}, secret)
}

func TestSyncRestoresANarrowCounterThatManyRecordsHaveCarriedFar(t *testing.T) {
	tag := tagged("order_code,format={seq:6},scramble")
	a := apptest.OnSQLite(t, secret, tag).Migrate(&Order{})
	a.Create(make([]Order, 1200))
	require.NoError(t, a.Seq.Advance(t.Context(), "order_code", 110_000))
	createOrder(a, Order{})
	a.Exec("DELETE FROM t_sequence")
	a.AnotherProcess(secret, tag).Sync(&Order{})
	require.EqualValues(t, 110_001, a.Row("order_code").Value)
}

func TestSyncMovesACounterPastWhatItsAlphabetMakesOfOldNumbers(t *testing.T) {
	const decimal = "order_code,format={seq:4},gapless"
	a := apptest.OnSQLite(t, tagged(decimal)).Migrate(&Order{})
	a.Create(make([]Order, 10))
	changed := a.AnotherProcess(tagged(decimal + ",alphabet=base32")).Migrate(&Order{})
	changed.Sync(&Order{})
	require.Equal(t, "0011", createOrder(changed, Order{}))
}
