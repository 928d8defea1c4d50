package faults

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const storageEngines = "no other server has tables that cannot roll back"

func TestSequenceTableIsInnoDBWhateverTheDefault(t *testing.T) {
	for name, create := range map[string]func(*apptest.App) error{
		"Setup":       func(a *apptest.App) error { return a.Seq.Setup(t.Context()) },
		"CreateTable": func(a *apptest.App) error { return a.Seq.CreateTable(t.Context()) },
		"AutoMigrate": func(a *apptest.App) error { return a.DB.AutoMigrate(&seqplugin.Sequence{}) },
	} {
		t.Run(name, func(t *testing.T) {
			server := testdb.NewOnly(t, testdb.MySQL, storageEngines)
			a := apptest.Via(t, server, server.DSN("default_storage_engine=MyISAM"))
			require.NoError(t, create(a))
			require.Contains(t, a.SequenceDDL(), "ENGINE=InnoDB")
		})
	}
}

func TestGaplessRefusesATableThatCannotRollBack(t *testing.T) {
	for _, table := range []string{"t_sequence", "dockets"} {
		t.Run(table, func(t *testing.T) {
			first := models.WithDockets(apptest.On(t, testdb.NewOnly(t, testdb.MySQL, storageEngines)))
			require.NoError(t, first.DB.Migrator().DropConstraint(&models.Binder{}, "Dockets"))
			first.Exec("ALTER TABLE " + table + " ENGINE=MyISAM")

			a := apptest.On(t, first.Server)
			for _, number := range models.DocketPaths {
				apptest.RequireError(t, number(a, a.DB, 7), nil, table, "InnoDB")
			}
			models.RequireDockets(a, 7, 0)
			require.Positive(t, a.Next("docket_id"), "cached numbers need no rollback")

			first.Exec("ALTER TABLE " + table + " ENGINE=InnoDB")
			a.Create(&models.Docket{TenantID: 7})
			models.RequireDockets(a, 7, 1)
		})
	}
}

func TestNoRowIsInsertedWithoutAUniqueKeyOnItsName(t *testing.T) {
	for name, index := range map[string]string{
		"no index":    "",
		"plain index": "CREATE INDEX by_name ON t_sequence (name)",
		"wider key":   "CREATE UNIQUE INDEX by_name ON t_sequence (name, value)",
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Exec("CREATE TABLE t_sequence (name varchar(100), code varchar(5), value bigint, min bigint, max bigint, step int)")
				a.Exec("INSERT INTO t_sequence VALUES ('docket', '', 0, 0, 999, 1), ('docket_id', '', 0, 0, 999, 1), ('s', '', 0, 0, 999, 1)")
				if index != "" {
					a.Exec(index)
				}
				models.WithDockets(a)
				require.EqualValues(t, 1, a.Next("s"))

				ctx, derived := t.Context(), seqplugin.RowName("s", "7", "")
				refusals := []error{
					a.Seq.Setup(ctx, &models.Order{}), a.Seq.Define(ctx, seqplugin.Sequence{Name: "new"}),
					a.Seq.Advance(ctx, derived, 5), a.NextErr(derived),
				}
				for _, number := range models.DocketPaths {
					refusals = append(refusals, number(a, a.DB, 7))
				}
				for _, err := range refusals {
					apptest.RequireError(t, err, seqplugin.ErrInvalidSequence, "unique")
				}
				require.EqualValues(t, 3, a.Count(&seqplugin.Sequence{}))

				a.Exec("CREATE UNIQUE INDEX mended ON t_sequence (name)")
				a.Create(&models.Docket{TenantID: 7})
				models.RequireDockets(a, 7, 1)
			})
		})
	}
}
