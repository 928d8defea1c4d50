package codes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestNumbersOfAnEarlierFormatStayReadable(t *testing.T) {
	for name, c := range map[string]struct{ then, now, next string }{
		"wider":        {"format=I-{seq:3}", "format=I-{seq:5}", "I-00003"},
		"other prefix": {"format=I-{seq:3}", "format=INV-{seq:5},was=X{seq},was=I-{seq:3}", "INV-00003"},
		"yearly":       {"format={yy}{seq:3},reset=yearly", "format={yyyy}{seq:5},was={yy}{seq:3},reset=yearly", "202600003"},
		"no field":     {"format={.Pattern}-{seq}", "format=N{seq},was={.Pattern}-{seq}", "N3"},
		"no code":      {"format={code}-{seq}", "format=N{seq},was={code}-{seq}", "N3"},
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				order := Order{Pattern: "BLR"}
				createOrder(a.Migrate(&Order{}), order)
				second := createOrder(a, order)

				for _, restore := range []func(*apptest.App){
					func(b *apptest.App) { b.Migrate(&Order{}) },
					func(b *apptest.App) { b.Define(seqplugin.Sequence{Name: "order_code"}).Sync(&Order{}) },
				} {
					a.Exec("DELETE FROM t_sequence")
					b := a.AnotherProcess(tagged("order_code,gapless," + c.now))
					restore(b)
					require.Equal(t, c.next, b.PeekAt(b.DB, &order, "Code"))
				}

				b := a.AnotherProcess(tagged("order_code,gapless," + c.now))
				require.Equal(t, c.next, createOrder(b, order))
				require.True(t, b.AuditOne(b.DB, &Order{}).OK())
				number, _, err := b.Seq.Parse(&order, "Code", second)
				require.NoError(t, err)
				require.EqualValues(t, 2, number)
			}, tagged("order_code,gapless,"+c.then))
		})
	}
}

func TestScrambledCodeOfAnEarlierWidthStaysReadable(t *testing.T) {
	const options = "order_code,alphabet=base20,scramble,gapless,"
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		first := createOrder(a.Migrate(&Order{}), Order{})
		require.Equal(t, "ord_FH9FV9G6", first)

		b := a.AnotherProcess(secret, tagged(options+"format=o-{seq:10},was=ord_{seq:8}")).Migrate(&Order{})
		require.EqualValues(t, 2, numberOf(b, Order{}, createOrder(b, Order{})))
		require.EqualValues(t, 1, numberOf(b, Order{}, first))
		require.True(t, b.AuditOne(b.DB, &Order{}).OK())
	}, secret, tagged(options+"format=ord_{seq:8}"))
}
