package codes

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestCodesAreTheStoredForm(t *testing.T) {
	for _, options := range []string{"", ",gapless"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Migrate(&Order{})
			require.Equal(t, firstCodes[0], a.PeekAt(a.DB, &Order{}, "Code"))
			require.Equal(t, firstCodes[0], createOrder(a, Order{}))
			entries := map[string]any{"TenantID": 7}
			require.NoError(t, a.DB.Model(&Order{}).Create(entries).Error)
			require.Equal(t, firstCodes[1], entries["code"])

			require.Equal(t, seqplugin.Sequence{Name: fingerprintRow, Code: "00000", Max: 1_523_849_466, Step: 1}, a.Row(fingerprintRow))
			report := a.AuditOne(a.DB, &Order{})
			require.True(t, report.OK(), "%+v", report)
			require.EqualValues(t, 2, report.Highest)
			require.Empty(t, a.Warnings.All())
		}, secret, tagged(orderTag+options))
	}
}

func TestNewRowEndsWhereItsPlacesOrJavaScriptDo(t *testing.T) {
	for options, want := range map[string]int64{
		"{seq:6},scramble":                  999_999,
		"{seq:20},scramble":                 1<<53 - 1,
		"{seq:3},alphabet=base36":           36*36*36 - 1,
		"{seq:8},alphabet=base32,scramble":  1<<40 - 1,
		"{seq:11},alphabet=base32":          1<<53 - 1,
		"{seq:20},alphabet=base36,scramble": 1<<53 - 1,
	} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Migrate(&Order{}).Migrate(&Order{})
			require.Equal(t, want, a.Row("order_code").Max, options)
			require.Empty(t, a.Warnings.All(), options)
		}, secret, tagged("order_code,format="+options))
	}
}

func TestAlphabetAloneNeedsNoSecretAndNeverWraps(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		orders := make([]Order, 35)
		a.Migrate(&Order{}).Create(&orders)
		require.Equal(t, "261225-A", orders[9].Code)
		require.Equal(t, "261225-Z", orders[34].Code)
		apptest.RequireError(t, refusedCreate(t, a.DB), seqplugin.ErrExhausted, "widen")
		require.NotContains(t, a.Counters(), fingerprintRow)
	}, tagged("order_code,format={yy}{MM}{dd}-{seq:1},alphabet=base36"))
}

func TestEachScopeAndPeriodHasCodesOfItsOwn(t *testing.T) {
	for _, options := range []string{"", ",gapless", ",pertable"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Migrate(&Order{})
			thisYear := []Order{{TenantID: 7}, {TenantID: 8}, {TenantID: 7}}
			a.Create(&thisYear)
			a.Clock.Set(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
			nextYear := []Order{{TenantID: 7}}
			a.Create(&nextYear)

			var numbers []int64
			var codes []string
			for _, order := range slices.Concat(thisYear, nextYear) {
				numbers = append(numbers, numberOf(a, Order{TenantID: order.TenantID}, order.Code))
				codes = append(codes, order.Code[len("7-26-"):])
			}
			require.Equal(t, []int64{1, 1, 2, 1}, numbers)
			apptest.RequireDistinct(t, codes)

			row, err := a.Seq.RowNameOf(&thisYear[0], "Code")
			require.NoError(t, err)
			require.True(t, strings.HasSuffix(row, "order_code:s=7:p=2026"), row)
			reports := a.Audit(a.DB, &Order{})
			require.Len(t, reports, 3)
			apptest.RequireAllOK(t, reports)
		}, secret, tagged("order_code,format={scope}-{yy}-{seq:8}{check:luhn},scramble,scope=TenantID,reset=yearly"+options))
	}
}

func TestFormatFromTheRecordIsScrambledToo(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Order{})
		require.Equal(t, firstCodes[0], createOrder(a, Order{Pattern: "ord_{seq:8}"}))
		require.EqualValues(t, 1, numberOf(a, Order{Pattern: "ord_{seq:8}"}, firstCodes[0]))
		apptest.RequireError(t, a.DB.Create(&Order{Pattern: "{seq:3}"}).Error, seqplugin.ErrInvalidTag, "{seq:4} or wider")
	}, secret, tagged("order_code,format=.Pattern,alphabet=base32,scramble"))
}

func TestAssignGivesOneCode(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		draft := Order{}
		a.Migrate(&Order{}).Create(&draft)

		other := a.AnotherProcess(otherSecret, tagged(orderTag+",manual,gapless"))
		apptest.RequireError(t, other.Seq.Assign(other.DB, &draft), seqplugin.ErrInvalidSequence, "another secret")
		for range 2 {
			require.NoError(t, a.Seq.Assign(a.DB, &draft))
			require.Equal(t, firstCodes[0], draft.Code)
		}
	}, secret, tagged(orderTag+",manual,gapless"))
}

func TestUpsertKeepsStoredCodesAndGivesNewOnes(t *testing.T) {
	type Account struct {
		ID     int64
		Email  string `gorm:"size:32;uniqueIndex"`
		Visits int
		Code   string `gorm:"size:16;uniqueIndex"`
	}
	onEmail := clause.OnConflict{Columns: []clause.Column{{Name: "email"}}, DoUpdates: clause.AssignmentColumns([]string{"visits"})}
	for _, options := range []string{"", ",gapless"} {
		tag := seqplugin.WithTag(Account{}, "Code", orderTag+options)
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Migrate(&Account{}).Create(&Account{Email: "a"})
			other := a.AnotherProcess(otherSecret, tag)
			err := other.DB.Clauses(onEmail).Create(&Account{Email: "c"}).Error
			apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, "another secret")

			accounts := []Account{{Email: "a", Visits: 1}, {Email: "b"}}
			require.NoError(t, a.DB.Clauses(onEmail).Create(&accounts).Error)
			var stored []string
			require.NoError(t, a.DB.Model(&Account{}).Order("email").Pluck("code", &stored).Error)
			require.Equal(t, []string{firstCodes[0], stored[1]}, []string{accounts[0].Code, accounts[1].Code})
			require.Equal(t, firstCodes[0], stored[0])
			require.True(t, a.AuditOne(a.DB, &Account{}).OK())
		}, secret, tag)
	}
}

func TestGaplessCodeComesBackAfterARollback(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Order{})
		require.ErrorIs(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Create(&Order{}).Error)
			return apptest.ErrRollBack
		}), apptest.ErrRollBack)
		require.Equal(t, firstCodes[0], createOrder(a, Order{}))

		a.Exec("DELETE FROM orders")
		require.Equal(t, [][2]int64{{1, 1}}, a.AuditOne(a.DB, &Order{}).Missing)
	}, secret, tagged(orderTag+",gapless"))
}
