package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const storageEngines = "no other server has tables that cannot roll back"

func TestSequenceTableIsInnoDBWhateverTheDefault(t *testing.T) {
	for name, create := range map[string]func(*app) error{
		"Setup":       func(a *app) error { return a.seq.Setup(t.Context()) },
		"CreateTable": func(a *app) error { return a.seq.CreateTable(t.Context()) },
		"AutoMigrate": func(a *app) error { return a.db.AutoMigrate(&seqplugin.Sequence{}) },
	} {
		t.Run(name, func(t *testing.T) {
			server := testdb.NewOnly(t, testdb.MySQL, storageEngines)
			a := appVia(t, server, server.DSN("default_storage_engine=MyISAM"))
			require.NoError(t, create(a))
			require.Contains(t, a.sequenceDDL(), "ENGINE=InnoDB")
		})
	}
}

func TestGaplessRefusesATableThatCannotRollBack(t *testing.T) {
	for _, table := range []string{"t_sequence", "dockets"} {
		t.Run(table, func(t *testing.T) {
			first := appOn(t, testdb.NewOnly(t, testdb.MySQL, storageEngines)).withDockets()
			require.NoError(t, first.db.Migrator().DropConstraint(&Binder{}, "Dockets"))
			first.exec("ALTER TABLE " + table + " ENGINE=MyISAM")

			a := appOn(t, first.server)
			for _, number := range docketPaths {
				requireError(t, number(a, a.db, 7), nil, table, "InnoDB")
			}
			a.requireDockets(7, 0)
			require.Positive(t, a.next("docket_id"), "cached numbers need no rollback")

			first.exec("ALTER TABLE " + table + " ENGINE=InnoDB")
			a.create(&Docket{TenantID: 7})
			a.requireDockets(7, 1)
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
			onEachEngine(t, func(t *testing.T, a *app) {
				a.exec("CREATE TABLE t_sequence (name varchar(100), code varchar(5), value bigint, min bigint, max bigint, step int)")
				a.exec("INSERT INTO t_sequence VALUES ('docket', '', 0, 0, 999, 1), ('docket_id', '', 0, 0, 999, 1), ('s', '', 0, 0, 999, 1)")
				if index != "" {
					a.exec(index)
				}
				a.withDockets()
				require.Contains(t, strings.Join(a.warnings.all(), "\n"), "unique", "Setup had nothing to insert")
				require.EqualValues(t, 1, a.next("s"))

				ctx, derived := t.Context(), seqplugin.RowName("s", "7", "")
				refusals := []error{
					a.seq.Setup(ctx, &Order{}), a.seq.Define(ctx, seqplugin.Sequence{Name: "new"}), a.seq.Advance(ctx, derived, 5), a.nextErr(derived),
				}
				for _, number := range docketPaths {
					refusals = append(refusals, number(a, a.db, 7))
				}
				for _, err := range refusals {
					requireError(t, err, seqplugin.ErrInvalidSequence, "unique")
				}
				require.EqualValues(t, 3, a.count(&seqplugin.Sequence{}))

				a.exec("CREATE UNIQUE INDEX mended ON t_sequence (name)")
				a.create(&Docket{TenantID: 7})
				a.requireDockets(7, 1)
			})
		})
	}
}
