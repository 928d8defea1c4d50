package codes

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
)

func TestShortSecretIsRefused(t *testing.T) {
	db := apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{})
	for _, short := range []string{"", "fifteen letters"} {
		err := db.Use(seqplugin.New(seqplugin.WithSecret([]byte(short))))
		apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, "WithSecret", "16")
		require.NotContains(t, err.Error(), "fifteen")
	}
}

func TestSecretMayBeWipedOnceItIsPassed(t *testing.T) {
	passed := []byte(secretText)
	option := seqplugin.WithSecret(passed)
	clear(passed)
	require.Equal(t, firstCodes[0], createOrder(apptest.OnSQLite(t, option).Migrate(&Order{}), Order{}))
}

// errorsOfEveryCall makes each call that prints or reads a code.
func errorsOfEveryCall(t *testing.T, a *apptest.App) map[string]error {
	_, peekErr := a.Seq.Peek(a.DB, &Order{TenantID: 7}, "Code")
	_, _, parseErr := a.Seq.Parse(&Order{TenantID: 7}, "Code", firstCodes[0])
	_, auditErr := a.Seq.Audit(a.DB, &Order{})
	return map[string]error{
		"Peek": peekErr, "Parse": parseErr, "Audit": auditErr,
		"Create": refusedCreate(t, a.DB), "Sync": a.Seq.Sync(a.DB, &Order{}), "Setup": a.Seq.Setup(t.Context(), &Order{}),
	}
}

func TestAnotherSecretOrNoneIsRefusedByEveryCall(t *testing.T) {
	for _, options := range []string{"", ",gapless"} {
		tag := tagged(orderTag + options)
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			createOrder(a.Migrate(&Order{}), Order{})
			before := a.Counters()
			for cause, other := range map[string]*apptest.App{
				"another secret": a.AnotherProcess(tag, otherSecret),
				"no secret":      a.AnotherProcess(tag),
			} {
				for call, err := range errorsOfEveryCall(t, other) {
					t.Run(call, func(t *testing.T) { apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, cause, "WithSecret") })
				}
			}
			require.Equal(t, before, a.Counters())
			require.EqualValues(t, 1, a.Count(&Order{}))
		}, secret, tag)
	}
}

func TestFirstCreateBindsTheSecretWithoutSetup(t *testing.T) {
	for _, options := range []string{"", ",gapless"} {
		tag := tagged(orderTag + options)
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			withoutSetup(a).LimitToOneConnection()
			other := a.AnotherProcess(otherSecret, tag)
			other.PeekAt(other.DB, &Order{}, "Code")
			other.Audit(other.DB, &Order{})
			require.NotContains(t, a.Counters(), fingerprintRow, "a read binds nothing")

			require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return tx.Create(&Order{}).Error }))
			apptest.RequireError(t, refusedCreate(t, other.DB), seqplugin.ErrInvalidSequence, "another secret")
			require.Equal(t, firstCodes[1], createOrder(a, Order{}))
		}, secret, tag)
	}
}

func TestMissingSequenceGetsNoFingerprint(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&Order{}))
		apptest.RequireError(t, refusedCreate(t, a.DB), seqplugin.ErrNotFound, "Setup")
		apptest.RequireError(t, refusedCreate(t, a.Define().DB), seqplugin.ErrNotFound, "Setup")
		require.Empty(t, a.Counters())
	}, secret)
}

// On a server the fingerprint outlives the rollback, and on SQLite it goes with it.
func TestOnlyOneSecretPrintsAfterAFirstUseThatRolledBack(t *testing.T) {
	tag := tagged(orderTag + ",gapless")
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.ErrorIs(t, withoutSetup(a).DB.Transaction(func(tx *gorm.DB) error {
			for range 2 { // the second finds the fingerprint of the first
				require.NoError(t, tx.Create(&Order{}).Error)
			}
			a.PeekAt(tx, &Order{}, "Code")
			return apptest.ErrRollBack
		}), apptest.ErrRollBack)

		theirs := a.AnotherProcess(otherSecret, tag).DB.Create(&Order{}).Error
		ours := a.DB.Create(&Order{}).Error
		apptest.RequireError(t, errors.Join(theirs, ours), seqplugin.ErrInvalidSequence, "another secret")
		require.EqualValues(t, 1, a.Count(&Order{}))
	}, secret, tag)
}

func TestOneConnectionIsEnoughInsideATransaction(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.LimitToOneConnection().Migrate(&Order{})
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.EqualValues(t, 1, numberOf(a, Order{}, firstCodes[0]))
			require.Equal(t, firstCodes[0], a.PeekAt(tx, &Order{}, "Code"))
			return tx.Create(&Order{}).Error
		}))
	}, secret)
}

func TestSecretIsCheckedOnceAndThenCostsNothing(t *testing.T) {
	first := apptest.OnServer(t, secret).Migrate(&Order{})
	link := relay.Start(t, first.Server.Addr)
	a := apptest.Via(t, first.Server, first.Server.DSNVia(link.Addr(), apptest.Unprepared(first.Server)), secret)
	createOrder(a, Order{})
	require.Positive(t, link.Requests("t_sequence"))
	before := link.Requests("t_sequence")
	numberOf(a, Order{}, createOrder(a, Order{}))
	require.Equal(t, before, link.Requests("t_sequence"))
}

// rivalWriter stores orders under one of two secrets. It returns 0 or 1 for that secret,
// plus 10 if it was refused.
func rivalWriter(setUp bool) func(*gorm.DB, *seqplugin.Plugin, int) ([]int64, error) {
	return func(plain *gorm.DB, _ *seqplugin.Plugin, _ int) ([]int64, error) {
		db, err := gorm.Open(plain.Dialector, &gorm.Config{Logger: logger.Discard})
		if err != nil {
			return nil, err
		}
		side, err := takeSide(db)
		if err != nil {
			return nil, err
		}
		seq := seqplugin.New([]seqplugin.Option{secret, otherSecret}[side])
		err = db.Use(seq)
		if err == nil && setUp {
			err = seq.Setup(context.Background(), &Order{})
		}
		if err == nil {
			err = db.Create(&[]Order{{TenantID: side}, {TenantID: side}}).Error
		}
		if errors.Is(err, seqplugin.ErrInvalidSequence) && strings.Contains(err.Error(), "another secret") {
			return []int64{side + 10}, nil
		}
		return []int64{side}, err
	}
}

// Ticket numbers the rival processes.
type Ticket struct{ ID int64 }

func takeSide(db *gorm.DB) (int64, error) {
	var ticket Ticket
	err := db.Create(&ticket).Error
	return ticket.ID % 2, err
}

func TestOneOfTwoSecretsWinsAmongTenProcesses(t *testing.T) {
	for _, job := range []string{"Setup", "no Setup"} {
		t.Run(job, func(t *testing.T) {
			a := apptest.OnServer(t)
			require.NoError(t, a.DB.AutoMigrate(&Order{}, &Ticket{}))
			if job == "no Setup" {
				withoutSetup(a)
			}
			outcomes := map[int64]int{}
			for _, outcome := range apptest.InProcesses(t, 10, job, a.Server.DSN()) {
				outcomes[outcome]++
			}
			var sides []int64
			require.NoError(t, a.DB.Model(&Order{}).Distinct().Pluck("tenant_id", &sides).Error)
			require.Len(t, sides, 1)
			winner, loser := sides[0], 1-sides[0]
			require.Equal(t, map[int64]int{winner: 5, loser + 10: 5}, outcomes)
			require.EqualValues(t, 10, a.Count(&Order{}))
		})
	}
}

func TestNoSecretReachesALogAnErrorOrTheTable(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, first *apptest.App) {
		var written bytes.Buffer
		for _, option := range []seqplugin.Option{secret, otherSecret} {
			a := first.AnotherProcess(option)
			a.DB.Logger = logger.New(log.New(&written, "", 0), logger.Config{LogLevel: logger.Info})
			fmt.Fprintln(&written, a.DB.AutoMigrate(&Order{}), a.Seq.Setup(t.Context(), &Order{}), a.DB.Create(&Order{}).Error)
			_, _, err := a.Seq.Parse(&Order{}, "Code", "ord_")
			fmt.Fprintln(&written, err, a.Seq.Sync(a.DB, &Order{}), a.Warnings.All())
			rows, err := a.Seq.List(t.Context())
			require.NoError(t, err)
			fmt.Fprintf(&written, "%v %+[1]v %#[1]v %[1]s\n", []any{a.Seq, *a.Seq, a.Seq.Stats(), rows})
		}
		require.Contains(t, written.String(), firstCodes[0])
		require.Contains(t, written.String(), "another secret")
		for _, text := range []string{secretText, otherSecretText} {
			key := sha256.Sum256([]byte(text))
			for _, hidden := range [][]byte{[]byte(text), key[:]} {
				for _, verb := range []string{"%s", "%x", "%v"} {
					require.NotContains(t, written.String(), strings.Trim(fmt.Sprintf(verb, hidden), "[]"))
				}
			}
		}
	})
}
