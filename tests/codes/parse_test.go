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
		for _, typed := range []string{"ord_0VFF8HZJ", " ord_0vff8hzj\n", "ORD_OVFF8HZJ", "\u00a0Ord_ovff8hzj"} {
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
	}, tagged("order_code,string,reset=yearly"))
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

// Any text is unreadable, or else it is the stored string of one number, typed forgivably.
func FuzzParse(f *testing.F) {
	a := apptest.OnSQLite(f, secret, tagged("order_code,format=.Pattern,alphabet=base32,scramble,scope=TenantID")).Migrate(&Order{})
	f.Add("ord_{seq:8}", " ORD_ovff8hzj")
	f.Add("{yy}{MM}-{seq:4}{check:luhn}", "2612-00000")
	f.Add("{scope}é{seq:20}", "7É0000000007ZZZZZZZZZZ")
	f.Add("{seq:4}", "\xff\xfe")
	plainly := strings.NewReplacer("O", "0", "I", "1", "L", "1")
	f.Fuzz(func(t *testing.T, pattern, typed string) {
		order := Order{TenantID: 7, Pattern: pattern}
		number, stored, err := a.Seq.Parse(&order, "Code", typed)
		if err != nil {
			_, formatErr := a.Seq.RowNameOf(&order, "Code")
			require.True(t, formatErr != nil || errors.Is(err, seqplugin.ErrUnreadable), err)
			return
		}
		require.Positive(t, number)
		meant := plainly.Replace(strings.ToUpper(strings.TrimSpace(typed)))
		require.True(t, strings.EqualFold(meant, plainly.Replace(strings.ToUpper(stored))), "%q as %q", typed, stored)
		again, same, err := a.Seq.Parse(&order, "Code", stored)
		require.NoError(t, err)
		require.Equal(t, number, again)
		require.Equal(t, stored, same)
	})
}
