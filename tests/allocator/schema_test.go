package allocator

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// formatOne is the stored format, which every release must read.
const formatOne = `CREATE TABLE t_sequence (
	name  varchar(100) NOT NULL PRIMARY KEY,
	code  varchar(5) NOT NULL DEFAULT '00000',
	value bigint     NOT NULL DEFAULT 0,
	min   bigint     NOT NULL DEFAULT 0,
	max   bigint     NOT NULL DEFAULT 99999999,
	step  int        NOT NULL DEFAULT 1000)`

func TestAutoMigrateAndSetupCreateTheStandardTable(t *testing.T) {
	reference := apptest.OnServer(t)
	reference.Exec(formatOne)
	require.Equal(t, reference.SequenceDDL(), apptest.OnServer(t).Define().SequenceDDL())

	a := apptest.OnServer(t)
	prefixed := apptest.OpenGORM(t, a.Server.Dialector(),
		&gorm.Config{NamingStrategy: schema.NamingStrategy{TablePrefix: "app_", NoLowerCase: true}})
	require.NoError(t, prefixed.AutoMigrate(&seqplugin.Sequence{}))
	require.Equal(t, reference.SequenceDDL(), a.SequenceDDL())

	require.NoError(t, prefixed.Create(&seqplugin.Sequence{Name: "s"}).Error)
	require.Equal(t, seqplugin.Sequence{Name: "s", Code: "00000", Max: 99999999, Step: 1000}, a.Row("s"))
}

func TestAutoMigrateAndSetupLeaveAnExistingTableAlone(t *testing.T) {
	unchanged := func(t *testing.T, a *apptest.App) {
		a.Exec("INSERT INTO t_sequence (name, value) VALUES ('seq1', 100)")
		before := a.SequenceDDL()
		require.NoError(t, a.DB.AutoMigrate(&seqplugin.Sequence{}))
		a.Migrate(&models.Order{})
		require.Equal(t, before, a.SequenceDDL())
		require.EqualValues(t, 101, a.Next("seq1"))
	}
	t.Run("made by AutoMigrate", func(t *testing.T) {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			require.NoError(t, a.DB.AutoMigrate(&seqplugin.Sequence{}))
			unchanged(t, a)
		})
	})
	t.Run("made by Setup", func(t *testing.T) {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) { unchanged(t, a.Define()) })
	})
	t.Run("customised", func(t *testing.T) {
		a := apptest.OnServer(t)
		a.Exec(a.Pick(apptest.PerEngine{MySQL: `CREATE TABLE t_sequence (
			name varchar(190) PRIMARY KEY COMMENT 'key', code varchar(20) COMMENT 'may be NULL',
			value bigint unsigned NOT NULL DEFAULT 7, min decimal(20,0) NOT NULL DEFAULT 1,
			max bigint unsigned NOT NULL DEFAULT 18446744073709551615, step bigint NOT NULL DEFAULT 50,
			updated timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP) CHARSET latin1`,
			Postgres: `CREATE TABLE t_sequence (
			name text PRIMARY KEY, code varchar(20),
			value bigint NOT NULL DEFAULT 7, min numeric(20,0) NOT NULL DEFAULT 1,
			max numeric(20,0) NOT NULL DEFAULT 18446744073709551615, step bigint NOT NULL DEFAULT 50,
			updated timestamptz NOT NULL DEFAULT now())`}))
		unchanged(t, a)
	})
}

func TestTableWithOtherNames(t *testing.T) {
	columns := seqplugin.Columns{Name: "key", Code: seqplugin.NoColumn, Value: " `select` ", Min: seqplugin.NoColumn, Max: "to`p?", Step: "by"}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s", Max: 2, Step: 2})
		require.Equal(t, []string{"202612251", "202612252", "202612251"}, []string{a.NextString("s"), a.NextString("s"), a.NextString("s")})
		require.False(t, a.DB.Migrator().HasTable("t_sequence"))
		a.Exec("SELECT ?, ?, ? FROM ?", clause.Column{Name: "key"},
			clause.Column{Name: "select"}, clause.Column{Name: "by"}, clause.Table{Name: "order"})
		apptest.RequireError(t, a.Seq.Define(t.Context(), seqplugin.Sequence{Name: "high", Min: 5}),
			seqplugin.ErrInvalidSequence, "no min column")
	}, seqplugin.WithTable("order"), seqplugin.WithColumns(columns))
}

func TestTableInAnotherSchema(t *testing.T) {
	server := testdb.New(t)
	table := apptest.OtherSchema(t, server) + ".ids"
	a := apptest.On(t, server, seqplugin.WithTable(table)).Migrate(&models.Order{})
	a.Create(&models.Order{})
	require.Positive(t, server.Int("SELECT value FROM "+table))
}

func TestMissingColumnPointsToWithColumns(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Exec("CREATE TABLE t_sequence (name varchar(100), value bigint, min bigint, max bigint, step int)")
		apptest.RequireError(t, a.NextErr("s"), seqplugin.ErrInvalidSequence, "code", "NoColumn")
	})
}

func TestDefineFillsDefaultsAndNeverChangesARow(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "a"}, seqplugin.Sequence{Name: "b", Max: 9999}, seqplugin.Sequence{Name: "c", Min: 10, Max: 99},
			seqplugin.Sequence{Name: "d", Code: "X", Value: 5, Min: 2, Max: math.MaxInt64, Step: 7})
		a.Define(seqplugin.Sequence{Name: "d", Value: 1})
		seqs, err := a.Seq.List(t.Context())
		require.NoError(t, err)
		require.Equal(t, []seqplugin.Sequence{
			{Name: "a", Code: "00000", Max: 1<<53 - 1, Step: 1000},
			{Name: "b", Code: "00000", Max: 9999, Step: 99},
			{Name: "c", Code: "00000", Min: 10, Max: 99, Step: 1},
			{Name: "d", Code: "X", Value: 5, Min: 2, Max: math.MaxInt64, Step: 7},
		}, seqs)
	})
}

func TestDefineChecksEveryRowBeforeItInsertsOne(t *testing.T) {
	a := apptest.OnServer(t).Define()
	for _, bad := range []seqplugin.Sequence{
		{}, {Name: " s"}, {Name: "s", Step: -1}, {Name: "s", Min: 10, Max: 9}, {Name: "s", Max: -1}, {Name: "s", Value: 10, Max: 9},
	} {
		apptest.RequireError(t, a.Seq.Define(t.Context(), seqplugin.Sequence{Name: "good"}, bad), seqplugin.ErrInvalidSequence)
	}
	require.Zero(t, a.Count(&seqplugin.Sequence{}))
}

func TestDefineStoresNothingCutShortOnALaxServer(t *testing.T) {
	a := apptest.OnLaxServer(t, "false").Define()
	for _, long := range []seqplugin.Sequence{
		{Name: strings.Repeat("n", 101)}, {Name: "s", Code: "123456"}, {Name: "s", Step: math.MaxInt32 + 1},
	} {
		apptest.RequireError(t, a.Seq.Define(t.Context(), long), seqplugin.ErrInvalidSequence)
	}
	require.Zero(t, a.Count(&seqplugin.Sequence{}))
}
