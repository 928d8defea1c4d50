package adoption

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

type Permit struct {
	ID       int64 `seq:"id,pertable"`
	TenantID int64
	No       string `gorm:"size:16" seq:"permit,format=P-{seq:3},scope=TenantID,gapless"`
}

const (
	lenientPolicy = "tenant_id::text = current_setting('app.tenant', true)"
	strictPolicy  = "tenant_id = current_setting('app.tenant')::bigint" // which fails while no tenant is set
)

var storedPermits = []Permit{{1, 1, "P-001"}, {2, 1, "P-002"}, {3, 1, "P-003"}, {50, 2, "P-001"}}

// underRowSecurity returns an app as the table's owner, and one whose role sees only the tenant that is set.
func underRowSecurity(t *testing.T, policy string, stored []Permit) (owner, app *apptest.App) {
	owner = apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "row-level security")).Define()
	require.NoError(t, owner.DB.AutoMigrate(&Permit{}))
	if len(stored) > 0 {
		owner.Holding(stored)
	}
	owner.Exec("ALTER TABLE permits ALTER id DROP DEFAULT, ENABLE ROW LEVEL SECURITY; DROP SEQUENCE permits_id_seq")
	owner.Exec("CREATE POLICY tenants ON permits USING (" + policy + ")")
	return owner, apptest.Via(t, owner.Server, apptest.DSNWithoutDDL(t, owner.Server))
}

func asTenant(a *apptest.App, tenant int64, do func(tx *gorm.DB) error) error {
	return a.DB.Transaction(func(tx *gorm.DB) error {
		if err := tx.Exec("SELECT set_config('app.tenant', ?, true)", fmt.Sprint(tenant)).Error; err != nil {
			return err
		}
		return do(tx)
	})
}

func createPermit(a *apptest.App, tenant int64) Permit {
	a.T.Helper()
	permit := Permit{TenantID: tenant}
	require.NoError(a.T, asTenant(a, tenant, func(tx *gorm.DB) error { return tx.Create(&permit).Error }))
	return permit
}

func TestNoCounterStartsFromWhatRowSecurityShows(t *testing.T) {
	_, app := underRowSecurity(t, lenientPolicy, storedPermits)

	apptest.RequireError(t, app.Seq.Setup(t.Context(), &Permit{}), seqplugin.ErrNotFound, "row-level security", "permits", "bypasses")
	apptest.RequireError(t, app.Seq.Sync(app.DB, &Permit{}), seqplugin.ErrNotFound, "row-level security", "transaction")
	apptest.RequireError(t, apptest.ErrorOf(app.Seq.Audit(app.DB, &Permit{})), seqplugin.ErrNotFound, "row-level security")
	firstUse := asTenant(app, 1, func(tx *gorm.DB) error { return tx.Create(&Permit{TenantID: 1}).Error })
	apptest.RequireError(t, firstUse, seqplugin.ErrNotFound, "permits.id", "row-level security")

	require.NoError(t, app.DB.Transaction(func(tx *gorm.DB) error { return app.Seq.Sync(tx, &Permit{}) }))
	require.Contains(t, fmt.Sprint(app.Warnings.All()), "was not started")
	require.Empty(t, app.Counters())
}

func TestRowSecurityIsSeenThroughAViewAndInPartitions(t *testing.T) {
	owner := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "row-level security")).Define()
	owner.Exec(`CREATE TABLE kept (id bigint, tenant_id bigint, no text) PARTITION BY LIST (tenant_id);
		CREATE TABLE kept_1 PARTITION OF kept FOR VALUES IN (1);
		INSERT INTO kept VALUES (1, 1, 'P-001');
		ALTER TABLE kept ENABLE ROW LEVEL SECURITY;
		CREATE POLICY tenants ON kept USING (` + lenientPolicy + `);
		CREATE VIEW permits WITH (security_invoker) AS TABLE kept`)
	app := apptest.Via(t, owner.Server, apptest.DSNWithoutDDL(t, owner.Server))
	for _, table := range []string{"permits", "kept"} {
		apptest.RequireError(t, app.Seq.Sync(app.DB.Table(table), &Permit{}), seqplugin.ErrNotFound, "row-level security")
	}
}

// These are the two ways in docs/adoption.md.
func TestAppUnderRowSecurityAdoptsTheLibrary(t *testing.T) {
	ways := map[string]func(t *testing.T, owner, app *apptest.App){
		"Setup as the owner": func(t *testing.T, owner, _ *apptest.App) {
			require.NoError(t, owner.Seq.Setup(t.Context(), &Permit{}))
		},
		"Sync of each tenant": func(t *testing.T, _, app *apptest.App) {
			for _, tenant := range []int64{3, 1, 2} { // the first has no records
				require.NoError(t, asTenant(app, tenant, func(tx *gorm.DB) error { return app.Seq.Sync(tx, &Permit{}) }))
			}
			require.Contains(t, fmt.Sprint(app.Warnings.All()), "call Sync for every other tenant")
		},
	}
	for name, adopt := range ways {
		for kind, policy := range map[string]string{"lenient": lenientPolicy, "strict": strictPolicy} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				owner, app := underRowSecurity(t, policy, storedPermits)
				adopt(t, owner, app)

				require.NoError(t, app.Seq.Setup(t.Context(), &Permit{}), "as at each start")
				require.Equal(t, Permit{51, 1, "P-004"}, createPermit(app, 1))
				require.Equal(t, Permit{52, 2, "P-002"}, createPermit(app, 2))
				require.Equal(t, Permit{53, 3, "P-001"}, createPermit(app, 3))
				require.NoError(t, asTenant(app, 1, func(tx *gorm.DB) error {
					reports := app.Audit(tx, &Permit{})
					apptest.RequireAllOK(t, reports)
					require.Len(t, reports, 2, "the records of other tenants are hidden, and not missing")
					return nil
				}))
			})
		}
	}
}

func TestRowSecurityHidesNothingInATableThatNeverHeldARecord(t *testing.T) {
	_, app := underRowSecurity(t, lenientPolicy, nil)
	require.NoError(t, app.Seq.Setup(t.Context(), &Permit{}))
	require.Equal(t, Permit{1, 1, "P-001"}, createPermit(app, 1))
}

func TestSetupDoesNotStartFromWhatAQueryCallbackShows(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(storedPermits)
		require.NoError(t, a.DB.Callback().Query().Before("gorm:query").Register("tenant", func(db *gorm.DB) {
			if _, all := db.Get("all tenants"); !all && db.Statement.Table == "permits" {
				db.Where("tenant_id = 2")
			}
		}))
		apptest.RequireError(t, a.Seq.Setup(t.Context(), &Permit{}), seqplugin.ErrNotFound, "query callback", "Sync")

		require.NoError(t, a.Seq.Sync(a.DB.Set("all tenants", true), &Permit{}))
		require.Equal(t, "P-004", a.PeekAt(a.DB, &Permit{TenantID: 1}, "No"))
	})
}
