package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/plugin/dbresolver"

	"github.com/seqplugin/seqplugin"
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
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Transfer{}).create(&Transfer{From: Leg{Branch: "a"}, To: Leg{Branch: "b"}})
		require.NoError(t, a.db.Model(&Transfer{}).Create(entries{"from_branch": "a", "to_branch": "c"}).Error)
		a.exec("INSERT INTO transfers (from_branch, to_branch) VALUES ('a', 'b')")
		require.NoError(t, a.seq.Assign(a.db, &Transfer{ID: 3}))

		var stored []Transfer
		require.NoError(t, a.db.Order("id").Find(&stored).Error)
		require.Equal(t, []Transfer{{1, Leg{"a", 1}, Leg{"b", 1}}, {2, Leg{"a", 2}, Leg{"c", 1}}, {3, Leg{"a", 3}, Leg{"b", 2}}}, stored)
	})
}

func TestRemovedCallbackGivesRightNumbersOrAnError(t *testing.T) {
	for callback, works := range map[string]bool{
		"gorm:before_create": true, "gorm:save_before_associations": true, "gorm:save_after_associations": true, "gorm:after_create": true,
		"gorm:begin_transaction": false, "gorm:create": false,
	} {
		t.Run(callback, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *app) {
				a.withDockets()
				before, seq := a.withoutPlugin(), seqplugin.New()
				defer seq.Close()
				require.NoError(t, before.Callback().Create().Remove(callback))
				useErr := before.Use(seq)
				require.NoError(t, a.db.Callback().Create().Remove(callback))

				for _, db := range []*gorm.DB{a.db, before} {
					docket := Docket{TenantID: 7, Ref: ptr("same")}
					err := db.Clauses(doNothing).Create(&docket).Error
					if !works {
						require.True(t, err != nil || db == before && useErr != nil, "no error")
						a.requireDockets(7, 0)
						continue
					}
					require.NoError(t, err)
					require.Equal(t, Docket{ID: 1, TenantID: 7, No: 1, Ref: ptr("same")}, docket)
					a.requireDockets(7, 1)
				}
			})
		})
	}
}

func TestShardsOpenedWithOnePluginsMapAreAllSurveyed(t *testing.T) {
	seq := seqplugin.New()
	defer seq.Close()
	plugins := map[string]gorm.Plugin{seq.Name(): seq}
	first := openGORM(t, testdb.New(t).Dialector(), &gorm.Config{Plugins: plugins})
	second := openGORM(t, testdb.New(t).Dialector(), &gorm.Config{Plugins: plugins})
	require.NoError(t, first.AutoMigrate(&autoItem{}))
	require.NoError(t, second.AutoMigrate(&autoItem{}))
	require.NoError(t, second.Create(&item{ID: 5000}).Error)
	require.NoError(t, seq.Setup(t.Context(), &autoItem{}))

	var fresh autoItem
	require.NoError(t, first.Create(&fresh).Error)
	require.EqualValues(t, 5001, fresh.ID)
}

func TestResolverWithASourceOfItsOwn(t *testing.T) {
	type Memo struct {
		ID int64
		No int64 `seq:"memo,manual"`
	}
	for name, tables := range map[string][]any{"for all tables": nil, "for some tables": {&Memo{}, &Binder{}, &Docket{}}} {
		// Both databases have the tables, and GORM is opened on the first.
		open := func(t *testing.T, claimOnSource bool) (opened, source, a *app) {
			opened, source = serverApp(t), serverApp(t)
			for _, each := range []*app{opened, source} {
				each.withDockets().migrate(&Memo{}).create(&Memo{ID: 1})
			}
			var opts []seqplugin.Option
			if claimOnSource {
				opts = append(opts, seqplugin.WithClaimPool(source.server.Open()))
			}
			a = appOn(t, opened.server, opts...)
			sources := []gorm.Dialector{source.server.Engine.DialectorOn(source.server.Open())}
			require.NoError(t, a.db.Use(dbresolver.Register(dbresolver.Config{Sources: sources}, tables...)))
			return opened, source, a
		}
		t.Run(name+"/Assign follows the model", func(t *testing.T) {
			opened, source, a := open(t, false)
			require.NoError(t, a.seq.Assign(a.db, &Memo{ID: 1}))
			require.EqualValues(t, 1, source.server.Int("SELECT no FROM memos"))
			require.Zero(t, opened.server.Int("SELECT no FROM memos"))
			require.Positive(t, opened.row("memo").Value, "the sequence table stays where GORM was opened")
		})
		t.Run(name+"/gapless names WithClaimPool", func(t *testing.T) {
			opened, source, a := open(t, false)
			for _, number := range docketPaths {
				requireError(t, number(a, a.db, 7), nil, "WithClaimPool")
			}
			opened.requireDockets(7, 0)
			source.requireDockets(7, 0)
		})
		t.Run(name+"/gapless works with WithClaimPool", func(t *testing.T) {
			opened, source, a := open(t, true)
			require.NoError(t, a.seq.Setup(t.Context(), &Docket{}))
			for path, number := range docketPaths {
				require.NoError(t, number(a, a.db, 7), path)
			}
			opened.requireDockets(7, 0)
			source.requireDockets(7, int64(len(docketPaths)))
		})
	}
}
