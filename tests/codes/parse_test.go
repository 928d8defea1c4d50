package codes

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestParseForgivesWhatPeopleType(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.Seq.Setup(t.Context(), &Order{})) // there is no table of orders to read
		for _, typed := range []string{
			"ord_0VFF8HZJ", " ord_0vff8hzj\n", "ORD_OVFF8HZJ", "\u00a0Ord_ovff8hzj",
			"0vff 8hzj", "ord-0VFF–8HZJ.", "ｏｒｄ＿０ＶＦＦ８ＨＺＪ", "\u200eord_0VFF\u00ad8HZJ",
		} {
			number, stored, err := a.Seq.Parse(Order{}, "code", typed)
			require.NoError(t, err)
			require.EqualValues(t, 1, number)
			require.Equal(t, firstCodes[0], stored)
		}
	}, secret)
}

func TestParseRefusesAnyOtherTextWithoutRepeatingIt(t *testing.T) {
	a := apptest.OnSQLite(t, secret, tagged("order_code,format=ord_{seq:8}{check:luhn},alphabet=base32,scramble")).Migrate(&Order{})
	code := createOrder(a, Order{})
	for _, typed := range []string{
		"", "ord_", code[:12], code + "0", "inv" + code[3:], strings.Replace(code, "V", "W", 1), strings.Replace(code, "V", "U", 1),
		"ord_\xff\xff\xff\xff\xff\xff\xff\xff\xff", "ord_北京市", "ord_' OR 1=1;", strings.Repeat(code, 1<<20),
	} {
		number, stored, err := a.Seq.Parse(&Order{}, "Code", typed)
		apptest.RequireError(t, err, seqplugin.ErrUnreadable, "Order.Code")
		require.Less(t, len(err.Error()), 200)
		require.Zero(t, number)
		require.Empty(t, stored)
	}
}

func TestParseReadsEveryKindOfStringTag(t *testing.T) {
	for _, options := range []string{
		"string", "string,code=Ab", "string,reset=daily", "format={code}-{seq}", "format=INV-{yyyy}-{seq:5}{check:luhn},reset=yearly",
		"format=T{scope}/{fy:2}/{seq:2+},scope=TenantID,reset=yearly,fiscal=4", "format=.Pattern", "format=n{seq:4},alphabet=base36",
		"format={code}{yy}{seq:6},scramble,reset=yearly",
	} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Define(seqplugin.Sequence{Name: "order_code", Code: "Xy", Min: 42}).Migrate(&Order{})
			order := Order{TenantID: 7, Pattern: "p{seq}"}
			code := createOrder(a, order)
			a.Clock.Set(apptest.Christmas.AddDate(2, 0, 0))
			number, stored, err := a.Seq.Parse(&order, "Code", " "+strings.ToUpper(code))
			require.NoError(t, err, options)
			require.EqualValues(t, 42, number, options)
			require.Equal(t, code, stored)
		}, secret, tagged("order_code,"+options))
	}
}

func TestParseReadsTheCodeThatADerivedRowKept(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		code := createOrder(a.Migrate(&Order{}), Order{})
		a.Exec("UPDATE t_sequence SET code = 'NEW' WHERE name = 'order_code'")
		require.EqualValues(t, 1, numberOf(a, Order{}, code))

		a.Clock.Set(apptest.Christmas.AddDate(1, 0, 0))
		require.EqualValues(t, 1, numberOf(a, Order{}, createOrder(a, Order{})))
		require.EqualValues(t, 1, numberOf(a, Order{}, code))
	}, tagged("order_code,string,reset=yearly"))
}

func TestParseFollowsACodeThatChanged(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.EqualValues(t, 1, numberOf(a, Order{}, createOrder(a.Migrate(&Order{}), Order{})))
		a.Exec("UPDATE t_sequence SET code = 'NEW'")
		require.EqualValues(t, 2, numberOf(a, Order{}, createOrder(a, Order{})))
	}, tagged("order_code,string,gapless"))
}

func TestParseSendsNothingOnceItKnowsTheRowAndATypoReadsNoOtherTenant(t *testing.T) {
	options := tagged("order_code,format={code}-{scope}-{yy}{seq:4},scope=TenantID,reset=yearly")
	direct := apptest.OnServer(t, options).Migrate(&Order{})
	orders := []Order{{TenantID: 1}, {TenantID: 2}}
	direct.Create(orders)
	direct.Exec("UPDATE t_sequence SET code = 'X' WHERE name LIKE 'order_code:s=2%'")
	a, link := direct.ViaRelay()
	a = a.AnotherProcess(options)
	roundTrips := func(typed string, want error) int {
		before := apptest.RoundTrips(link)
		_, _, err := a.Seq.Parse(&orders[0], "Code", typed)
		require.ErrorIs(t, err, want)
		return apptest.RoundTrips(link) - before
	}
	require.Positive(t, roundTrips(orders[0].Code, nil))
	require.Zero(t, roundTrips(orders[0].Code, nil))
	require.Zero(t, roundTrips(strings.ReplaceAll(orders[0].Code, "-", " "), nil))

	// Only the other tenant's row has the code X.
	require.LessOrEqual(t, roundTrips("X"+orders[0].Code[3:], seqplugin.ErrUnreadable), 3) // MySQL prepares, runs and closes.
}

func TestParseOfAMissingSequenceOrAClosedPluginSaysSo(t *testing.T) {
	a := apptest.OnSQLite(t, tagged("order_code,string"))
	code := createOrder(a.Migrate(&Order{}), Order{})
	a.Exec("DELETE FROM t_sequence")
	_, _, err := a.Seq.Parse(&Order{}, "Code", code)
	require.ErrorIs(t, err, seqplugin.ErrNotFound)

	a.Define(seqplugin.Sequence{Name: "order_code"})
	apptest.Together(t, 8, func(int) error {
		_, _, err := a.Seq.Parse(&Order{}, "Code", code)
		return err
	})
	require.NoError(t, a.Seq.Close())
	_, _, err = a.Seq.Parse(&Order{}, "Code", code)
	require.ErrorIs(t, err, seqplugin.ErrClosed)
}

func TestPaymentReferenceIsStoredAndReadAsABankPrintsIt(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.Equal(t, "RF32202600001", createOrder(a.Migrate(&Order{}), Order{}))
		_, stored, err := a.Seq.Parse(&Order{}, "Code", "rf32 2026 0000 1")
		require.NoError(t, err)
		require.Equal(t, "RF32202600001", stored)
		_, _, err = a.Seq.Parse(&Order{}, "Code", "RF32 2026 0000 2")
		require.ErrorIs(t, err, seqplugin.ErrUnreadable)
		require.True(t, a.AuditOne(a.DB, &Order{}).OK())
	}, tagged("order_code,format=RF{check:rf}{yyyy}{seq:5},reset=yearly,gapless"))
}

func TestCounterThatFellBehindPassesStoredPaymentReferences(t *testing.T) {
	for _, layout := range []string{"RF{check:rf}{seq}", "RF{check:rf}{seq:5}"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Migrate(&Order{}).Create(make([]Order, 12))
			a.Exec("UPDATE t_sequence SET value = 2 WHERE name = 'order_code'")
			restarted := a.AnotherProcess(tagged("order_code,gapless,format=" + layout))
			require.EqualValues(t, 13, numberOf(restarted, Order{}, createOrder(restarted, Order{})), layout)
		}, tagged("order_code,gapless,format="+layout))
	}
}

func TestParseSaysWhatTheCallerGotWrong(t *testing.T) {
	type Ticket struct {
		ID       int64 `seq:"ticket_id"`
		TenantID int64
		Code     string `seq:"ticket_code,format={seq:6},scramble,scope=TenantID"`
	}
	a := apptest.OnSQLite(t, secret).Migrate(&Ticket{})
	for field, fix := range map[string]string{"ID": "strconv", "Code": "TenantID", "Nothing": "no such tagged field"} {
		_, _, err := a.Seq.Parse(&Ticket{}, field, "123456")
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, fix)
	}
	_, _, err := a.Seq.Parse(nil, "Code", "123456")
	apptest.RequireError(t, err, nil, "model")
	_, _, err = seqplugin.New(secret).Parse(&Ticket{}, "Code", "123456")
	apptest.RequireError(t, err, nil, "db.Use")
}

// Any text is unreadable, or else it gives the stored string of one number.
func FuzzParse(f *testing.F) {
	a := apptest.OnSQLite(f, secret, tagged("order_code,format=.Pattern,alphabet=base32,scramble,scope=TenantID")).Migrate(&Order{})
	f.Add("ord_{seq:8}", " ORD_ovff8hzj")
	f.Add("{yy}{MM}-{seq:4}{check:luhn}", "2612-00000")
	f.Add("{scope}é{seq:20}", "7É0000000007ZZZZZZZZZZ")
	f.Add("{seq:4}", "\xff\xfe")
	f.Fuzz(func(t *testing.T, pattern, typed string) {
		order := Order{TenantID: 7, Pattern: pattern}
		number, stored, err := a.Seq.Parse(&order, "Code", typed)
		if err != nil {
			_, formatErr := a.Seq.RowNameOf(&order, "Code")
			require.True(t, formatErr != nil || errors.Is(err, seqplugin.ErrUnreadable), err)
			return
		}
		require.Positive(t, number)
		again, same, err := a.Seq.Parse(&order, "Code", stored)
		require.NoError(t, err)
		require.Equal(t, number, again)
		require.Equal(t, stored, same)
	})
}
