package create

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// itemOf reads a map as GORM does, by Go name or column name.
func itemOf(t require.TestingT, m apptest.Entries) (it models.Item) {
	for key, v := range m {
		if v == nil {
			continue
		}
		switch key {
		case "ID", "id":
			var id int64
			_, err := fmt.Sscan(fmt.Sprint(v), &id)
			require.NoError(t, err)
			require.Contains(t, []int64{0, id}, it.ID, "the map has two keys that disagree")
			it.ID = id
		case "No", "no":
			it.No = v.(string)
		case "Name", "name":
			it.Name = v.(string)
		case "Email", "email":
			it.Email = apptest.Ptr(v.(string))
		}
	}
	return it
}

func requireMaps(a *apptest.App, maps []apptest.Entries, want ...models.Item) {
	a.T.Helper()
	memory := make([]models.PlainItem, len(maps))
	for i, m := range maps {
		memory[i] = models.PlainItem(itemOf(a.T, m))
	}
	models.RequireItems(a, memory, want...)
}

func TestMapsAreFilledAndEqualTheirRows(t *testing.T) {
	models.OnEachPath(t, mapPaths[models.AutoItem], mapPaths[models.PlainItem])
}

func mapPaths[T models.KeyStyle](p models.Paths) {
	each := func(create func(*gorm.DB, apptest.Entries) *gorm.DB) func(*gorm.DB, *[]apptest.Entries) *gorm.DB {
		return func(db *gorm.DB, maps *[]apptest.Entries) (tx *gorm.DB) {
			for _, m := range *maps {
				if tx = create(db.Session(&gorm.Session{}), m); tx.Error != nil {
					break
				}
			}
			return tx
		}
	}
	ways := map[string]func(*gorm.DB, *[]apptest.Entries) *gorm.DB{
		"map":              each(func(db *gorm.DB, m apptest.Entries) *gorm.DB { return db.Create(m) }),
		"pointer to map":   each(func(db *gorm.DB, m apptest.Entries) *gorm.DB { return db.Create(&m) }),
		"slice":            func(db *gorm.DB, maps *[]apptest.Entries) *gorm.DB { return db.Create(*maps) },
		"pointer to slice": func(db *gorm.DB, maps *[]apptest.Entries) *gorm.DB { return db.Create(maps) },
		"in batches":       func(db *gorm.DB, maps *[]apptest.Entries) *gorm.DB { return db.CreateInBatches(maps, 2) },
		"with Select":      func(db *gorm.DB, maps *[]apptest.Entries) *gorm.DB { return db.Select("Name", "Email").Create(maps) },
	}
	for name, create := range ways {
		p.Run(name, func(t *testing.T, a *apptest.App) {
			maps := []apptest.Entries{{"Name": "a"}, {"name": "b", "id": 7, "no": nil}, {"Name": "c", "ID": 0, "No": "mine"}}
			require.NoError(t, create(a.DB.Model(new(T)), &maps).Error)
			requireMaps(a, maps, models.Item{ID: 1001, No: "N1", Name: "a"},
				models.Item{ID: 7, No: "N2", Name: "b"}, models.Item{ID: 1002, No: "mine", Name: "c"})
		})
		p.Run(name+" upserted", func(t *testing.T, a *apptest.App) {
			models.SeedItems(a, models.Item{ID: 5, No: "old", Email: apptest.Ptr("taken")})
			maps := []apptest.Entries{{"Name": "a"}, {"Name": "b", "Email": "taken"}, {"Name": "c"}}
			require.NoError(t, create(a.DB.Model(new(T)).Clauses(apptest.UpdateAllByEmail), &maps).Error)
			requireMaps(a, maps, models.Item{ID: 1001, No: "N1", Name: "a"},
				models.Item{ID: 5, No: "old", Email: apptest.Ptr("taken"), Name: "b"}, models.Item{ID: 1003, No: "N3", Name: "c"})
		})
	}
	p.Run("generic Set", func(t *testing.T, a *apptest.App) {
		require.NoError(t, gorm.G[T](a.DB).Set(clause.Assignment{Column: clause.Column{Name: "name"}, Value: "a"}).Create(t.Context()))
		require.Equal(t, []models.Item{{ID: 1001, No: "N1", Name: "a"}}, models.StoredItems(a))
	})
	p.Run("a failed insert", func(t *testing.T, a *apptest.App) {
		maps := []apptest.Entries{{"Email": "twice"}, {"Email": "twice"}}
		require.Error(t, a.DB.Model(new(T)).Create(&maps).Error)
		require.Equal(t, []apptest.Entries{{"Email": "twice"}, {"Email": "twice"}}, maps)
	})
	p.Run("a table with no model has no tags", func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.Table("items").Create(apptest.Entries{"id": 7}).Error)
		require.Equal(t, []models.Item{{ID: 7}}, models.StoredItems(a))
	})
}

func TestWithoutAutoIncrementAnUnfilledKeyIsRefusedByTheServer(t *testing.T) {
	a := models.WithItems[models.PlainItem](apptest.OnServer(t))
	require.ErrorContains(t, a.DB.Table("items").Create(apptest.Entries{"name": "a"}).Error,
		a.Pick(apptest.PerEngine{MySQL: "Error 1364", Postgres: "23502"}))
}

func TestMapsWithAnAutoIncrementKeyGetTheirNumbers(t *testing.T) {
	type Parcel struct {
		ID   int64
		No   string `seq:"no,format=N{seq}"`
		Name string
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		maps := []apptest.Entries{{"Name": "a"}, {"Name": "b"}}
		require.NoError(t, a.Migrate(&Parcel{}).DB.Model(&Parcel{}).Create(&maps).Error)
		var stored []models.Item
		require.NoError(t, a.DB.Table("parcels").Order("id").Find(&stored).Error)
		require.Equal(t, []models.Item{{ID: 1, No: "N1", Name: "a"}, {ID: 2, No: "N2", Name: "b"}}, stored)
		require.Len(t, maps, 2)
		require.Equal(t, stored, []models.Item{itemOf(t, maps[0]), itemOf(t, maps[1])})
	})
}
