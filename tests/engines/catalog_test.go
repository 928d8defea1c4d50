package engines_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

type Indexed struct {
	ID     int64
	Tenant int64  `gorm:"index:by_tenant,priority:1"`
	No     string `gorm:"index:by_tenant,priority:2;size:12"`
	Ref    int64  `gorm:"uniqueIndex"`
}

func describe(t *testing.T, a *apptest.App) *dialect.Table {
	pool, err := a.DB.DB()
	require.NoError(t, err)
	table, err := dialect.Named(a.DB.Name()).Describe(t.Context(), pool, "indexeds")
	require.NoError(t, err)
	require.NotNil(t, table)
	return table
}

func TestCatalogTellsPlainIndexesFromUniqueKeys(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		table := describe(t, a.Migrate(&Indexed{}))
		require.Len(t, table.Keys, 2)
		require.Len(t, table.Indexes, 1)
		require.Equal(t, []string{"tenant", "no"}, table.Indexes[0].Columns)
		require.False(t, table.Denies("no"))
	})
}

func TestCatalogTellsWhichColumnsAUserMayRead(t *testing.T) {
	for grant, denied := range map[string][]bool{
		"SELECT, INSERT":          {false, false},
		"INSERT":                  {true, true},
		"INSERT, SELECT (tenant)": {false, true},
		"INSERT (tenant, no)":     {true, true},
	} {
		t.Run(grant, func(t *testing.T) {
			admin := apptest.OnServer(t).Migrate(&Indexed{})
			server := admin.Server
			dsn := apptest.DSNWithoutDDL(t, server)
			server.Exec("REVOKE ALL ON " + admin.Pick(apptest.PerEngine{MySQL: server.Name + ".*", Postgres: "indexeds"}) + " FROM " + server.Name)
			server.Exec("GRANT " + grant + " ON indexeds TO " + server.Name)
			table := describe(t, apptest.Via(t, server, dsn))
			require.Equal(t, denied, []bool{table.Denies("tenant"), table.Denies("no")})
		})
	}
}

func TestCatalogCountsTheRightsOfAUsersRole(t *testing.T) {
	admin := apptest.OnServer(t).Migrate(&Indexed{})
	server := admin.Server
	if server.MySQL57 {
		t.Skip("MySQL 5.7 has no roles")
	}
	dsn := apptest.DSNWithoutDDL(t, server)
	user, role := server.Name, server.Name+"_r"
	server.Exec("REVOKE SELECT ON " + admin.Pick(apptest.PerEngine{MySQL: server.Name + ".*", Postgres: "indexeds"}) + " FROM " + user)
	server.Exec("CREATE ROLE " + role)
	t.Cleanup(func() {
		server.Exec("REVOKE SELECT ON indexeds FROM " + role)
		server.Exec("DROP ROLE " + role)
	})
	server.Exec("GRANT SELECT ON indexeds TO " + role)
	server.Exec("GRANT " + role + " TO " + user)
	if server.MariaDB {
		server.Exec("SET DEFAULT ROLE " + role + " FOR " + user)
	} else if !admin.OnPostgres() {
		server.Exec("SET DEFAULT ROLE " + role + " TO " + user)
	}
	require.False(t, describe(t, apptest.Via(t, server, dsn)).Denies("no"))
}
