package tests

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin"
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
	reference := serverApp(t)
	reference.exec(formatOne)
	require.Equal(t, reference.sequenceDDL(), serverApp(t).define().sequenceDDL())

	a := serverApp(t)
	prefixed := openGORM(t, a.server.Dialector(), &gorm.Config{NamingStrategy: schema.NamingStrategy{TablePrefix: "app_", NoLowerCase: true}})
	require.NoError(t, prefixed.AutoMigrate(&seqplugin.Sequence{}))
	require.Equal(t, reference.sequenceDDL(), a.sequenceDDL())

	require.NoError(t, prefixed.Create(&seqplugin.Sequence{Name: "s"}).Error)
	require.Equal(t, seqplugin.Sequence{Name: "s", Code: "00000", Max: 99999999, Step: 1000}, a.row("s"))
}

func TestAutoMigrateAndSetupLeaveAnExistingTableAlone(t *testing.T) {
	unchanged := func(t *testing.T, a *app) {
		a.exec("INSERT INTO t_sequence (name, value) VALUES ('seq1', 100)")
		before := a.sequenceDDL()
		require.NoError(t, a.db.AutoMigrate(&seqplugin.Sequence{}))
		a.migrate(&Order{})
		require.Equal(t, before, a.sequenceDDL())
		require.EqualValues(t, 101, a.next("seq1"))
	}
	t.Run("made by AutoMigrate", func(t *testing.T) {
		onEachEngine(t, func(t *testing.T, a *app) {
			require.NoError(t, a.db.AutoMigrate(&seqplugin.Sequence{}))
			unchanged(t, a)
		})
	})
	t.Run("made by Setup", func(t *testing.T) {
		onEachEngine(t, func(t *testing.T, a *app) { unchanged(t, a.define()) })
	})
	t.Run("customised", func(t *testing.T) {
		a := serverApp(t)
		a.exec(a.pick(perEngine{mysql: `CREATE TABLE t_sequence (
			name varchar(190) PRIMARY KEY COMMENT 'key', code varchar(20) COMMENT 'may be NULL',
			value bigint unsigned NOT NULL DEFAULT 7, min decimal(20,0) NOT NULL DEFAULT 1,
			max bigint unsigned NOT NULL DEFAULT 18446744073709551615, step bigint NOT NULL DEFAULT 50,
			updated timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP) CHARSET latin1`,
			postgres: `CREATE TABLE t_sequence (
			name text PRIMARY KEY, code varchar(20),
			value bigint NOT NULL DEFAULT 7, min numeric(20,0) NOT NULL DEFAULT 1,
			max numeric(20,0) NOT NULL DEFAULT 18446744073709551615, step bigint NOT NULL DEFAULT 50,
			updated timestamptz NOT NULL DEFAULT now())`}))
		unchanged(t, a)
	})
}

func TestTableWithOtherNames(t *testing.T) {
	columns := seqplugin.Columns{Name: "key", Code: seqplugin.NoColumn, Value: " `select` ", Min: seqplugin.NoColumn, Max: "to`p?", Step: "by"}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "s", Max: 2, Step: 2})
		require.Equal(t, []string{"202612251", "202612252", "202612251"}, []string{a.nextString("s"), a.nextString("s"), a.nextString("s")})
		require.False(t, a.db.Migrator().HasTable("t_sequence"))
		a.exec("SELECT ?, ?, ? FROM ?", clause.Column{Name: "key"}, clause.Column{Name: "select"}, clause.Column{Name: "by"}, clause.Table{Name: "order"})
		requireError(t, a.seq.Define(t.Context(), seqplugin.Sequence{Name: "high", Min: 5}), seqplugin.ErrInvalidSequence, "no min column")
	}, seqplugin.WithTable("order"), seqplugin.WithColumns(columns))
}

func TestTableInAnotherSchema(t *testing.T) {
	server := testdb.New(t)
	table := otherSchema(t, server) + ".ids"
	a := appOn(t, server, seqplugin.WithTable(table)).migrate(&Order{})
	a.create(&Order{})
	require.Positive(t, server.Int("SELECT value FROM "+table))
}

func TestMissingColumnPointsToWithColumns(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.exec("CREATE TABLE t_sequence (name varchar(100), value bigint, min bigint, max bigint, step int)")
		requireError(t, a.nextErr("s"), seqplugin.ErrInvalidSequence, "code", "NoColumn")
	})
}

func TestDefineFillsDefaultsAndNeverChangesARow(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "a"}, seqplugin.Sequence{Name: "b", Max: 9999}, seqplugin.Sequence{Name: "c", Min: 10, Max: 99},
			seqplugin.Sequence{Name: "d", Code: "X", Value: 5, Min: 2, Max: math.MaxInt64, Step: 7})
		a.define(seqplugin.Sequence{Name: "d", Value: 1})
		seqs, err := a.seq.List(t.Context())
		require.NoError(t, err)
		require.Equal(t, []seqplugin.Sequence{
			{Name: "a", Code: "00000", Max: 99999999, Step: 1000},
			{Name: "b", Code: "00000", Max: 9999, Step: 99},
			{Name: "c", Code: "00000", Min: 10, Max: 99, Step: 1},
			{Name: "d", Code: "X", Value: 5, Min: 2, Max: math.MaxInt64, Step: 7},
		}, seqs)
	})
}

func TestDefineChecksEveryRowBeforeItInsertsOne(t *testing.T) {
	a := serverApp(t).define()
	for _, bad := range []seqplugin.Sequence{
		{}, {Name: " s"}, {Name: "s", Step: -1}, {Name: "s", Min: 10, Max: 9}, {Name: "s", Max: -1}, {Name: "s", Value: 10, Max: 9},
	} {
		requireError(t, a.seq.Define(t.Context(), seqplugin.Sequence{Name: "good"}, bad), seqplugin.ErrInvalidSequence)
	}
	require.Zero(t, a.count(&seqplugin.Sequence{}))
}

func TestDefineStoresNothingCutShortOnALaxServer(t *testing.T) {
	a := laxApp(t, "false").define()
	for _, long := range []seqplugin.Sequence{{Name: strings.Repeat("n", 101)}, {Name: "s", Code: "123456"}, {Name: "s", Step: math.MaxInt32 + 1}} {
		requireError(t, a.seq.Define(t.Context(), long), seqplugin.ErrInvalidSequence)
	}
	require.Zero(t, a.count(&seqplugin.Sequence{}))
}
