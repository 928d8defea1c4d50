package engines

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

const (
	poolerSize = 4
	crowd      = 3 * poolerSize
)

type pooledTicket struct {
	ID     int64
	Tenant int
	No     int64 `seq:"no,scope=Tenant"`
}

// createInFullPooler has each of a crowd create a ticket in a transaction, again and again until that
// succeeds. No ticket is created before transactions hold all the pooler's connections. It returns the failures.
func createInFullPooler(t *testing.T, a *apptest.App, tenantOf func(worker int) int) (failures []error) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var mu sync.Mutex
	begun, full := 0, make(chan struct{})
	create := func(tx *gorm.DB, tenant int) error {
		mu.Lock()
		begun++
		if begun == poolerSize {
			close(full)
		}
		mu.Unlock()
		<-full
		return tx.Create(&pooledTicket{Tenant: tenant}).Error
	}
	apptest.Together(t, crowd, func(worker int) error {
		for done := 0; done < 3; { // so that the load lasts
			err := a.DB.WithContext(ctx).Transaction(func(tx *gorm.DB) error { return create(tx, tenantOf(worker)) })
			switch {
			case err == nil:
				done++
			case ctx.Err() != nil:
				return errors.Join(errors.New("the load never got through"), err)
			default:
				mu.Lock()
				failures = append(failures, err)
				mu.Unlock()
			}
		}
		return nil
	})
	return failures
}

var tenantings = map[string]func(worker int) int{
	"one row":    func(int) int { return 1 },
	"a row each": func(worker int) int { return worker + 1 },
}

func TestClaimKeepsItsPlaceInAFullPooler(t *testing.T) {
	for name, tenantOf := range tenantings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct := postgresApp(t).Migrate(&pooledTicket{})
			a := apptest.Via(t, direct.Server, direct.Server.DSNViaBouncer(poolerSize), seqplugin.WithTimeout(2*time.Second))
			failures := createInFullPooler(t, a, tenantOf)
			require.NotEmpty(t, failures)
			t.Log(len(failures), "calls failed")
			for _, err := range failures {
				apptest.RequireError(t, err, context.DeadlineExceeded, "PgBouncer", "WithClaimPool", "its own user, alias or direct port")
			}
			first := a.Stats(seqplugin.RowName("no", "1", ""))
			require.EqualValues(t, 1, first.Claims)
			require.Zero(t, first.Failures, "the claim outlasted its callers")
		})
	}
}

func TestClaimPoolOfItsOwnIsNeverBehindTheTransactions(t *testing.T) {
	direct := postgresApp(t).Migrate(&pooledTicket{})
	for name, dsn := range map[string]string{"direct port": direct.Server.DSN(), "own pool in a pooler": direct.Server.DSNViaBouncer(2)} {
		t.Run(name, func(t *testing.T) {
			claims := direct.Server.OpenDSN(dsn)
			claims.SetMaxOpenConns(4)
			a := apptest.Via(t, direct.Server, direct.Server.DSNViaBouncer(poolerSize), seqplugin.WithClaimPool(claims))
			require.Empty(t, createInFullPooler(t, a, tenantings["a row each"]))
		})
	}
}
