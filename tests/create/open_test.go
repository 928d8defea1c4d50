package create

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/schema"
	"gorm.io/plugin/dbresolver"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// requireWorks sets up, inserts, upserts and takes a gapless number through db.
func requireWorks(t *testing.T, db *gorm.DB, seq *seqplugin.Plugin) {
	t.Helper()
	require.NoError(t, db.AutoMigrate(&seqplugin.Sequence{}, &models.AutoItem{}, &models.Invoice{}))
	require.NoError(t, db.Create(&seqplugin.Sequence{Name: "id", Value: 1000}).Error)
	require.NoError(t, seq.Setup(t.Context(), &models.AutoItem{}, &models.Invoice{}))
	for _, db := range []*gorm.DB{db, db.Clauses(apptest.UpdateAllByEmail)} {
		got := models.AutoItem{Email: apptest.Ptr("same")}
		require.NoError(t, db.Create(&got).Error)
		require.Equal(t, models.AutoItem{ID: 1001, No: "N1", Email: apptest.Ptr("same")}, got)
	}
	invoice := models.Invoice{TenantID: 7}
	require.NoError(t, db.Transaction(func(tx *gorm.DB) error { return tx.Create(&invoice).Error }))
	require.Regexp(t, `^INV-\d{4}-00001$`, invoice.No)
}

func TestEveryGORMConfigWorks(t *testing.T) {
	for name, config := range map[string]func() *gorm.Config{
		"PrepareStmt":            func() *gorm.Config { return &gorm.Config{PrepareStmt: true} },
		"SkipDefaultTransaction": func() *gorm.Config { return &gorm.Config{SkipDefaultTransaction: true} },
		"prefix": func() *gorm.Config {
			return &gorm.Config{NamingStrategy: schema.NamingStrategy{TablePrefix: "app_", SingularTable: true}}
		},
	} {
		t.Run("server/"+name, func(t *testing.T) {
			a := apptest.Open(t, testdb.New(t).Dialector(), config())
			requireWorks(t, a.DB, a.Seq)
		})
		t.Run("sqlite/"+name, func(t *testing.T) {
			a := apptest.Open(t, apptest.SQLiteFile(t), config())
			requireWorks(t, a.DB, a.Seq)
		})
	}
}

func TestGORMOpenedOnTheAppsOwnPool(t *testing.T) {
	t.Run("unbounded", func(t *testing.T) {
		server := testdb.New(t)
		dialector := server.Engine.DialectorOn(server.Open())
		var opts []seqplugin.Option
		if server.Engine == testdb.Postgres { // where it may wrap a pgxpool, whose bound cannot be seen
			apptest.RequireError(t, apptest.OpenGORM(t, dialector, &gorm.Config{}).Use(seqplugin.New()), nil, "WithClaimPool")
			opts = append(opts, seqplugin.WithClaimPool(server.Open()))
		}
		a := apptest.Open(t, dialector, &gorm.Config{PrepareStmt: true}, opts...)
		requireWorks(t, a.DB, a.Seq)
	})
	t.Run("bounded", func(t *testing.T) {
		server := testdb.New(t)
		pool, claims := server.Open(), server.Open()
		pool.SetMaxOpenConns(1)
		db := apptest.OpenGORM(t, server.Engine.DialectorOn(pool), &gorm.Config{})
		apptest.RequireError(t, db.Use(seqplugin.New()), nil, "bounded", "WithClaimPool")

		seq := seqplugin.New(seqplugin.WithClaimPool(claims))
		require.NoError(t, db.Use(seq))
		requireWorks(t, db, seq)
		require.NoError(t, seq.Close())
		require.NoError(t, claims.Ping(), "the pool is the caller's to close")
	})
}

func TestClaimsNeverReachAReplica(t *testing.T) {
	type open = func(*testing.T, gorm.Dialector, gorm.Plugin, gorm.Plugin) *gorm.DB
	use := func(t *testing.T, primary gorm.Dialector, first, second gorm.Plugin) *gorm.DB {
		db := apptest.OpenGORM(t, primary, &gorm.Config{})
		require.NoError(t, db.Use(first))
		require.NoError(t, db.Use(second))
		return db
	}
	for name, open := range map[string]open{
		"resolver after": use,
		"resolver before": func(t *testing.T, primary gorm.Dialector, seq, resolver gorm.Plugin) *gorm.DB {
			return use(t, primary, resolver, seq)
		},
		"replica first": func(t *testing.T, primary gorm.Dialector, seq, resolver gorm.Plugin) *gorm.DB {
			// Config.Plugins is a map, so this is one of the two orders that it may take.
			db := apptest.OpenGORM(t, primary, &gorm.Config{})
			db.Plugins["seq"], db.Plugins["replicas"] = seq, resolver
			require.NoError(t, resolver.Initialize(db))
			require.NoError(t, seq.Initialize(db))
			return db
		},
	} {
		t.Run(name, func(t *testing.T) {
			// Both have the tables, but the replica has not seen the rows.
			primary, replica := apptest.OnServer(t), models.WithItems[models.AutoItem](apptest.OnServer(t)).Migrate(&models.Invoice{})
			require.NoError(t, primary.DB.AutoMigrate(&models.AutoItem{}, &models.Invoice{}))
			models.SeedItems(primary, models.Item{ID: 5000, Email: apptest.Ptr("taken")})
			before, err := replica.Seq.List(t.Context())
			require.NoError(t, err)

			seq := seqplugin.New()
			defer seq.Close()
			resolver := dbresolver.Register(dbresolver.Config{Replicas: []gorm.Dialector{replica.Server.Engine.DialectorOn(replica.Server.Open())}})
			db := open(t, primary.Server.Dialector(), seq, resolver)
			require.NoError(t, seq.Setup(t.Context(), &models.AutoItem{}, &models.Invoice{}))

			batch := []models.AutoItem{{}, {Email: apptest.Ptr("taken")}}
			require.NoError(t, db.Clauses(apptest.DoNothing).Create(&batch).Error)
			models.RequireItems(primary, batch, models.Item{ID: 5001, No: "N1"}, models.Item{ID: 5000, Email: apptest.Ptr("taken")})
			require.NoError(t, db.Create(&models.Invoice{TenantID: 7}).Error)
			after, err := replica.Seq.List(t.Context())
			require.NoError(t, err)
			require.Equal(t, before, after)
		})
	}
}

func TestTwoShardsShareOneNumberSpace(t *testing.T) {
	first, server := apptest.OnServer(t), testdb.New(t)
	second := apptest.OpenGORM(t, server.Dialector(), &gorm.Config{})
	require.NoError(t, second.Use(first.Seq))
	require.NoError(t, second.AutoMigrate(&models.AutoItem{}))
	require.NoError(t, second.Create(&models.Item{ID: 5000}).Error)
	first.Migrate(&models.AutoItem{})

	for i, shard := range []*gorm.DB{first.DB, second, first.DB, second} {
		var got, stored models.AutoItem
		require.NoError(t, shard.Create(&got).Error)
		require.EqualValues(t, 5001+i, got.ID, "Setup starts above the keys of every shard")
		require.NoError(t, shard.Take(&stored, got.ID).Error)
	}
	require.False(t, second.Migrator().HasTable(&seqplugin.Sequence{}))
}

func TestFirstCreatesDoNotRaceWithTheMigrator(t *testing.T) {
	a := apptest.On(t, models.WithItems[models.AutoItem](apptest.OnServer(t)).Server)
	apptest.Together(t, 4, func(i int) error {
		if i == 0 {
			return a.DB.AutoMigrate(&models.AutoItem{})
		}
		return a.DB.Model(&models.AutoItem{}).Create(&[]apptest.Entries{{}, {}}).Error
	})
	stmt := gorm.Statement{DB: a.DB}
	require.NoError(t, stmt.Parse(&models.AutoItem{}))
	require.True(t, stmt.Schema.PrioritizedPrimaryField.HasDefaultValue, "GORM's cached schema is untouched")
}
