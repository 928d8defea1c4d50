package codes

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const (
	plainDigits     = "order_code,format=ord_{seq:8}"
	scrambledDigits = plainDigits + ",scramble"
)

func TestScrambleCannotBeTurnedOnOnceNumbersWereGiven(t *testing.T) {
	for _, options := range []string{"", ",scope=TenantID,gapless"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			createOrder(a.Migrate(&Order{}), Order{TenantID: 7})
			before := a.Counters()
			on := a.AnotherProcess(secret, tagged(scrambledDigits+options))
			for _, err := range []error{on.Seq.Setup(t.Context(), &Order{}), refusedCreate(t, on.DB), on.Seq.Sync(on.DB, &Order{})} {
				apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, "order_code", "another sequence", "prefix")
			}
			require.Equal(t, before, a.Counters())
		}, tagged(plainDigits+options))
	}
}

func TestScrambleCannotBeTurnedOffOnceNumbersWereGiven(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		createOrder(a.Migrate(&Order{}), Order{})
		before := a.Counters()
		off := a.AnotherProcess(tagged(plainDigits))
		for _, err := range []error{off.Seq.Setup(t.Context(), &Order{}), off.Seq.Sync(off.DB, &Order{})} {
			apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, "order_code", "another sequence", "prefix")
		}
		require.Equal(t, before, a.Counters())
	}, secret, tagged(scrambledDigits))
}

func TestScrambleMayChangeBeforeTheFirstNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Order{})
		a.AnotherProcess(secret, tagged(scrambledDigits)).Migrate(&Order{})
		require.Contains(t, a.Counters(), fingerprintRow)

		off := a.AnotherProcess(tagged(plainDigits))
		apptest.RequireError(t, off.Seq.Setup(t.Context(), &Order{}), seqplugin.ErrInvalidSequence, "delete the row", fingerprintRow)
		a.Exec("DELETE FROM t_sequence WHERE name = ?", fingerprintRow)
		require.Equal(t, "ord_00000001", createOrder(off.Migrate(&Order{}), Order{}))
	}, tagged(plainDigits))
}

func TestSetupBindsNoSecretToARowThatItRefuses(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		withoutSetup(a).Exec("UPDATE t_sequence SET step = 0")
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &Order{}), seqplugin.ErrInvalidSequence, "step")
		require.NotContains(t, a.Counters(), fingerprintRow)
	}, secret)
}

func TestAnotherSequenceWithAnotherPrefixStartsBesideOldNumbers(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		createOrder(a.Migrate(&Order{}), Order{})
		require.Equal(t, firstCodes[0], createOrder(a.AnotherProcess(secret).Migrate(&Order{}), Order{}))
	}, tagged("old_code,format=old_{seq:8}"))
}

func TestNewSequenceIsNotStartedOverStringsThatItCouldPrint(t *testing.T) {
	for _, stored := range []string{firstCodes[1], "ord_ZZZZZZZZ"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			a.Holding([]Order{{Code: "old-1"}, {Code: stored}})
			apptest.RequireError(t, a.Seq.Setup(t.Context(), &Order{}), seqplugin.ErrInvalidSequence, stored, "Sync", "prefix")
			require.Empty(t, a.Counters())
		}, secret)
	}
}

func TestNewSequenceIsNotStartedOverCodesThatRowSecurityHides(t *testing.T) {
	server := testdb.NewOnly(t, testdb.Postgres, "no other server has row-level security")
	owner := apptest.On(t, server, secret).Migrate(&Order{})
	createOrder(owner, Order{TenantID: 7})
	owner.Exec("DELETE FROM t_sequence")
	owner.Exec("ALTER TABLE orders ENABLE ROW LEVEL SECURITY")

	a := apptest.Via(t, server, apptest.DSNWithoutDDL(t, server), secret)
	apptest.RequireError(t, a.Seq.Setup(t.Context(), &Order{}), seqplugin.ErrNotFound, "row-level security")
	require.Empty(t, owner.Counters())
}

func TestSyncRestoresWhatTheSequenceTableLost(t *testing.T) {
	for name, loss := range map[string]string{
		"everything":      "DROP TABLE t_sequence",
		"the counter":     "DELETE FROM t_sequence WHERE name = 'order_code'",
		"the fingerprint": "DELETE FROM t_sequence WHERE name <> 'order_code'",
	} {
		t.Run(name, func(t *testing.T) {
			tag := tagged(orderTag + ",gapless")
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Migrate(&Order{}).Create(&[]Order{{}, {}, {}})
				fingerprint := a.Row(fingerprintRow)
				a.Exec(loss)
				if name != "everything" {
					other := a.AnotherProcess(otherSecret, tag)
					apptest.RequireError(t, other.Seq.Sync(other.DB, &Order{}), seqplugin.ErrInvalidSequence, "secret")
				}

				restarted := a.AnotherProcess(secret, tag)
				apptest.RequireError(t, restarted.Seq.Setup(t.Context(), &Order{}), seqplugin.ErrInvalidSequence, "Sync")
				restarted.Sync(&Order{})
				require.Equal(t, fingerprint, a.Row(fingerprintRow))
				require.EqualValues(t, 4, numberOf(a, Order{}, createOrder(restarted.Migrate(&Order{}), Order{})))
			}, secret, tag)
		})
	}
}

func TestTagsOfOneSequenceAgreeOnScramble(t *testing.T) {
	type Refund struct {
		ID int64
		No string `gorm:"size:16" seq:"order_code,format=ord_{seq:8}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &Order{}, &Refund{}), seqplugin.ErrInvalidTag, "Order.Code", "Refund.No")
	}, secret)
}

func TestLongestNameOfASequenceHasAFingerprintToo(t *testing.T) {
	tag := tagged(strings.Repeat("n", 100) + ",format={seq:6},scramble")
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		createOrder(a.Migrate(&Order{}), Order{})
		apptest.RequireError(t, refusedCreate(t, a.AnotherProcess(otherSecret, tag).DB), seqplugin.ErrInvalidSequence, "another secret")
	}, secret, tag)
}

func TestFingerprintFitsATableOfFewAndNarrowColumns(t *testing.T) {
	table := []seqplugin.Option{
		seqplugin.WithTable("ids"),
		seqplugin.WithColumns(seqplugin.Columns{Code: seqplugin.NoColumn, Min: seqplugin.NoColumn, Max: "most"}),
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Exec("CREATE TABLE ids (name varchar(50) PRIMARY KEY, value int NOT NULL, most int NOT NULL, step int NOT NULL)")
		require.Equal(t, firstCodes[0], createOrder(a.Migrate(&Order{}), Order{}))
		other := a.AnotherProcess(append(table, otherSecret)...)
		apptest.RequireError(t, refusedCreate(t, other.DB), seqplugin.ErrInvalidSequence, "another secret")
	}, append(table, secret)...)
}
