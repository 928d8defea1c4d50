package allocator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// callsWithAName makes each call that takes a context and a name.
func callsWithAName(ctx context.Context, seq *seqplugin.Plugin, name string) map[string]func() error {
	return map[string]func() error{
		"Next":       func() error { return apptest.ErrorOf(seq.Next(ctx, name)) },
		"NextN":      func() error { return apptest.ErrorOf(seq.NextN(ctx, name, 2)) },
		"NextString": func() error { return apptest.ErrorOf(seq.NextString(ctx, name)) },
		"Advance":    func() error { return seq.Advance(ctx, name, 5) },
		"Extend":     func() error { return seq.Extend(ctx, name, 1<<40) },
		"Define":     func() error { return seq.Define(ctx, seqplugin.Sequence{Name: name}) },
	}
}

func callsWithAContext(ctx context.Context, seq *seqplugin.Plugin) map[string]func() error {
	calls := callsWithAName(ctx, seq, "s")
	calls["List"] = func() error { return apptest.ErrorOf(seq.List(ctx)) }
	calls["Setup"] = func() error { return seq.Setup(ctx, &models.Docket{}) }
	calls["CreateTable"] = func() error { return seq.CreateTable(ctx) }
	return calls
}

func TestNilContextIsAnError(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		var none context.Context
		for name, call := range callsWithAContext(none, a.Define(seqplugin.Sequence{Name: "s"}).Seq) {
			require.NotPanics(t, func() { apptest.RequireError(t, call(), nil, "context") }, name)
		}
		require.EqualValues(t, 1, a.Next("s"))
	})
}

func TestPluginThatNewDidNotMakeIsAnError(t *testing.T) {
	db, zero := apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{}), &seqplugin.Plugin{}
	require.NotPanics(t, func() { apptest.RequireError(t, db.Use(zero), nil, "New") })
}

func TestCallDuringCloseSucceedsOrIsErrClosed(t *testing.T) {
	first := models.WithDockets(apptest.OnServer(t).Define(seqplugin.Sequence{Name: "s", Step: 1}))
	for round := range int64(5) {
		a := apptest.On(t, first.Server)
		calls, tenant := callsWithAContext(t.Context(), a.Seq), 1000*round
		calls["Create"] = func() error {
			tenant++
			return a.DB.Create(&models.Docket{TenantID: tenant}).Error
		}
		var started sync.WaitGroup
		ended := make(chan error, len(calls))
		for name, call := range calls {
			started.Add(1)
			go func() {
				err := call()
				started.Done()
				for err == nil {
					err = call()
				}
				ended <- fmt.Errorf("%s: %w", name, err)
			}()
		}
		started.Wait()
		require.NoError(t, a.Seq.Close())
		var others []error
		for range calls {
			if err := <-ended; !errors.Is(err, seqplugin.ErrClosed) {
				others = append(others, err)
			}
		}
		require.Empty(t, others)
	}
}

func TestHugeNameOrScopeIsRefusedBeforeItIsSent(t *testing.T) {
	type Slip struct {
		ID     int64
		Branch string
		No     int64 `seq:"slip,scope=Branch"`
	}
	a, link := apptest.OnServer(t).Migrate(&Slip{}).ViaRelay()
	huge := strings.Repeat("x", 10<<20)
	calls := callsWithAName(t.Context(), a.Seq, huge)
	calls["Create"] = func() error {
		return a.DB.Session(&gorm.Session{SkipDefaultTransaction: true}).Create(&Slip{Branch: huge}).Error
	}
	before := link.Requests("")
	for name, call := range calls {
		err := call()
		require.Error(t, err, name)
		require.Less(t, len(err.Error()), 1000, name)
		require.Regexp(t, `\d (bytes|characters)`, err.Error(), "%s states the limit", name)
	}
	require.Equal(t, before, link.Requests(""))
}
