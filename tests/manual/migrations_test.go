package manual

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// migration returns the statements under a comment in docs/migrations.md.
func migration(t *testing.T, comment string) []string {
	match := regexp.MustCompile("(?s)```sql\n-- " + comment + "\n(.*?);\n```").FindStringSubmatch(read(t, "../../docs/migrations.md"))
	require.NotNil(t, match, comment)
	return strings.Split(match[1], ";\n")
}

// migrate follows the page, and returns an app whose user has only the page's grants.
func migrate(t *testing.T, admin *apptest.App) *apptest.App {
	statements := migration(t, admin.Pick(apptest.PerEngine{MySQL: "MySQL and MariaDB", Postgres: "PostgreSQL", SQLite: "PostgreSQL"}))
	if admin.Server == nil {
		for _, statement := range statements {
			if !strings.HasPrefix(statement, "GRANT") {
				admin.Exec(strings.ReplaceAll(statement, "timestamptz", "datetime"))
			}
		}
		return admin
	}
	user, dsn := admin.Server.Name, apptest.DSNWithoutDDL(t, admin.Server)
	if !admin.OnPostgres() { // On PostgreSQL the user got rights on the tables that exist, which are none.
		admin.Exec("REVOKE ALL ON " + admin.Server.Name + ".* FROM " + user)
		dsn += "?parseTime=true"
	}
	for _, statement := range statements {
		admin.Exec(strings.ReplaceAll(statement, "TO app", "TO "+user))
	}
	a := apptest.Via(t, admin.Server, dsn)
	require.ErrorContains(t, a.DB.Exec("CREATE TABLE forbidden (id int)").Error, "denied")
	return a
}

func TestSQLMigrationServesAUserWhoMayNotCreateTables(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, admin *apptest.App) {
		a := migrate(t, admin)
		ctx, seq := t.Context(), a.Seq
		// From docs/migrations.md:
		err := seq.Setup(ctx, &Invoice{})
		// End of the page's code.
		require.NoError(t, err)

		imported := Invoice{TenantID: 8, IssuedAt: apptest.Christmas, No: "INV-2026-00001"}
		require.NoError(t, a.DB.Clauses(seqplugin.AllowPreset()).Create(&imported).Error)
		require.NoError(t, seq.SetNext(a.DB, &Invoice{TenantID: 9}, "No", 50))
		for tenant, want := range map[int64]string{7: "INV-2026-00001", 8: "INV-2026-00002", 9: "INV-2026-00050"} {
			invoice := Invoice{TenantID: tenant, IssuedAt: apptest.Christmas}
			a.Create(&invoice)
			require.Equal(t, want, invoice.No)
		}
		a.Sync(&Invoice{})
		apptest.RequireAllOK(t, a.Audit(a.DB, &Invoice{}))
		require.Empty(t, a.Warnings.All())
	})
}

func TestSQLMigrationMakesTheSequenceTableThatSetupWould(t *testing.T) {
	bySetup, bySQL := apptest.OnServer(t).Define(), apptest.OnServer(t)
	migrate(t, bySQL)
	require.Equal(t, bySetup.SequenceDDL(), bySQL.SequenceDDL())
}
