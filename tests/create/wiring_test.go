package create

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/plugin/dbresolver"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

func TestStructEmbeddedTwiceCountsInItsOwnScopes(t *testing.T) {
	type Leg struct {
		Branch string
		No     int64 `seq:"leg,scope=Branch,gapless"`
	}
	type Transfer struct {
		ID   int64
		From Leg `gorm:"embedded;embeddedPrefix:from_"`
		To   Leg `gorm:"embedded;embeddedPrefix:to_"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Transfer{}).Create(&Transfer{From: Leg{Branch: "a"}, To: Leg{Branch: "b"}})
		require.NoError(t, a.DB.Model(&Transfer{}).Create(apptest.Entries{"from_branch": "a", "to_branch": "c"}).Error)
		a.Exec("INSERT INTO transfers (from_branch, to_branch) VALUES ('a', 'b')")
		require.NoError(t, a.Seq.Assign(a.DB, &Transfer{ID: 3}))

		var stored []Transfer
		require.NoError(t, a.DB.Order("id").Find(&stored).Error)
		require.Equal(t, []Transfer{{1, Leg{"a", 1}, Leg{"b", 1}}, {2, Leg{"a", 2}, Leg{"c", 1}}, {3, Leg{"a", 3}, Leg{"b", 2}}}, stored)
	})
}

func TestRemovedCallbackGivesRightNumbersOrAnError(t *testing.T) {
	for callback, works := range map[string]bool{
		"gorm:before_create": true, "gorm:save_before_associations": true, "gorm:save_after_associations": true, "gorm:after_create": true,
		"gorm:begin_transaction": false, "gorm:create": false,
	} {
		t.Run(callback, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				models.WithDockets(a)
				before, seq := a.WithoutPlugin(), seqplugin.New()
				defer seq.Close()
				require.NoError(t, before.Callback().Create().Remove(callback))
				useErr := before.Use(seq)
				require.NoError(t, a.DB.Callback().Create().Remove(callback))

				for _, db := range []*gorm.DB{a.DB, before} {
					docket := models.Docket{TenantID: 7, Ref: apptest.Ptr("same")}
					err := db.Clauses(apptest.DoNothing).Create(&docket).Error
					if !works {
						require.True(t, err != nil || db == before && useErr != nil, "no error")
						models.RequireDockets(a, 7, 0)
						continue
					}
					require.NoError(t, err)
					require.Equal(t, models.Docket{ID: 1, TenantID: 7, No: 1, Ref: apptest.Ptr("same")}, docket)
					models.RequireDockets(a, 7, 1)
				}
			})
		})
	}
}

func TestShardsOpenedWithOnePluginsMapAreAllSurveyed(t *testing.T) {
	seq := seqplugin.New()
	defer seq.Close()
	plugins := map[string]gorm.Plugin{seq.Name(): seq}
	first := apptest.OpenGORM(t, testdb.New(t).Dialector(), &gorm.Config{Plugins: plugins})
	second := apptest.OpenGORM(t, testdb.New(t).Dialector(), &gorm.Config{Plugins: plugins})
	require.NoError(t, first.AutoMigrate(&models.AutoItem{}))
	require.NoError(t, second.AutoMigrate(&models.AutoItem{}))
	require.NoError(t, second.Create(&models.Item{ID: 5000}).Error)
	require.NoError(t, seq.Setup(t.Context(), &models.AutoItem{}))

	var fresh models.AutoItem
	require.NoError(t, first.Create(&fresh).Error)
	require.EqualValues(t, 5001, fresh.ID)
}

func TestResolverWithASourceOfItsOwn(t *testing.T) {
	type Memo struct {
		ID int64
		No int64 `seq:"memo,manual"`
	}
	for name, tables := range map[string][]any{"for all tables": nil, "for some tables": {&Memo{}, &models.Binder{}, &models.Docket{}}} {
		// Both databases have the tables, and GORM is opened on the first.
		open := func(t *testing.T, claimOnSource bool) (opened, source, a *apptest.App) {
			opened, source = apptest.OnServer(t), apptest.OnServer(t)
			for _, each := range []*apptest.App{opened, source} {
				models.WithDockets(each).Migrate(&Memo{}).Create(&Memo{ID: 1})
			}
			var opts []seqplugin.Option
			if claimOnSource {
				opts = append(opts, seqplugin.WithClaimPool(source.Server.Open()))
			}
			a = apptest.On(t, opened.Server, opts...)
			sources := []gorm.Dialector{source.Server.Engine.DialectorOn(source.Server.Open())}
			require.NoError(t, a.DB.Use(dbresolver.Register(dbresolver.Config{Sources: sources}, tables...)))
			return opened, source, a
		}
		t.Run(name+"/Assign follows the model", func(t *testing.T) {
			opened, source, a := open(t, false)
			require.NoError(t, a.Seq.Assign(a.DB, &Memo{ID: 1}))
			require.EqualValues(t, 1, source.Server.Int("SELECT no FROM memos"))
			require.Zero(t, opened.Server.Int("SELECT no FROM memos"))
			require.Positive(t, opened.Row("memo").Value, "the sequence table stays where GORM was opened")
		})
		t.Run(name+"/gapless names WithClaimPool", func(t *testing.T) {
			opened, source, a := open(t, false)
			for _, number := range models.DocketPaths {
				apptest.RequireError(t, number(a, a.DB, 7), nil, "WithClaimPool")
			}
			models.RequireDockets(opened, 7, 0)
			models.RequireDockets(source, 7, 0)
		})
		t.Run(name+"/gapless works with WithClaimPool", func(t *testing.T) {
			opened, source, a := open(t, true)
			require.NoError(t, a.Seq.Setup(t.Context(), &models.Docket{}))
			for path, number := range models.DocketPaths {
				require.NoError(t, number(a, a.DB, 7), path)
			}
			models.RequireDockets(opened, 7, 0)
			models.RequireDockets(source, 7, int64(len(models.DocketPaths)))
		})
	}
}
