package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

type entries = map[string]any

// itemOf reads a map as GORM does, by Go name or column name.
func itemOf(t require.TestingT, m entries) (it item) {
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
			it.Email = ptr(v.(string))
		}
	}
	return it
}

func requireMaps(a *app, maps []entries, want ...item) {
	a.t.Helper()
	memory := make([]plainItem, len(maps))
	for i, m := range maps {
		memory[i] = plainItem(itemOf(a.t, m))
	}
	requireItems(a, memory, want...)
}

func TestMapsAreFilledAndEqualTheirRows(t *testing.T) {
	onEachPath(t, mapPaths[autoItem], mapPaths[plainItem])
}

func mapPaths[T keyStyle](p paths) {
	each := func(create func(*gorm.DB, entries) *gorm.DB) func(*gorm.DB, *[]entries) *gorm.DB {
		return func(db *gorm.DB, maps *[]entries) (tx *gorm.DB) {
			for _, m := range *maps {
				if tx = create(db.Session(&gorm.Session{}), m); tx.Error != nil {
					break
				}
			}
			return tx
		}
	}
	ways := map[string]func(*gorm.DB, *[]entries) *gorm.DB{
		"map":              each(func(db *gorm.DB, m entries) *gorm.DB { return db.Create(m) }),
		"pointer to map":   each(func(db *gorm.DB, m entries) *gorm.DB { return db.Create(&m) }),
		"slice":            func(db *gorm.DB, maps *[]entries) *gorm.DB { return db.Create(*maps) },
		"pointer to slice": func(db *gorm.DB, maps *[]entries) *gorm.DB { return db.Create(maps) },
		"in batches":       func(db *gorm.DB, maps *[]entries) *gorm.DB { return db.CreateInBatches(maps, 2) },
		"with Select":      func(db *gorm.DB, maps *[]entries) *gorm.DB { return db.Select("Name", "Email").Create(maps) },
	}
	for name, create := range ways {
		p.run(name, func(t *testing.T, a *app) {
			maps := []entries{{"Name": "a"}, {"name": "b", "id": 7, "no": nil}, {"Name": "c", "ID": 0, "No": "mine"}}
			require.NoError(t, create(a.db.Model(new(T)), &maps).Error)
			requireMaps(a, maps, item{ID: 1001, No: "N1", Name: "a"}, item{ID: 7, No: "N2", Name: "b"}, item{ID: 1002, No: "mine", Name: "c"})
		})
		p.run(name+" upserted", func(t *testing.T, a *app) {
			a.seed(item{ID: 5, No: "old", Email: ptr("taken")})
			maps := []entries{{"Name": "a"}, {"Name": "b", "Email": "taken"}, {"Name": "c"}}
			require.NoError(t, create(a.db.Model(new(T)).Clauses(updateAllByEmail), &maps).Error)
			requireMaps(a, maps, item{ID: 1001, No: "N1", Name: "a"}, item{ID: 5, No: "old", Email: ptr("taken"), Name: "b"}, item{ID: 1003, No: "N3", Name: "c"})
		})
	}
	p.run("generic Set", func(t *testing.T, a *app) {
		require.NoError(t, gorm.G[T](a.db).Set(clause.Assignment{Column: clause.Column{Name: "name"}, Value: "a"}).Create(t.Context()))
		require.Equal(t, []item{{ID: 1001, No: "N1", Name: "a"}}, a.items())
	})
	p.run("a failed insert", func(t *testing.T, a *app) {
		maps := []entries{{"Email": "twice"}, {"Email": "twice"}}
		require.Error(t, a.db.Model(new(T)).Create(&maps).Error)
		require.Equal(t, []entries{{"Email": "twice"}, {"Email": "twice"}}, maps)
	})
	p.run("a table with no model has no tags", func(t *testing.T, a *app) {
		require.NoError(t, a.db.Table("items").Create(entries{"id": 7}).Error)
		require.Equal(t, []item{{ID: 7}}, a.items())
	})
}

func TestWithoutAutoIncrementAnUnfilledKeyIsRefusedByTheServer(t *testing.T) {
	a := withItems[plainItem](serverApp(t))
	require.ErrorContains(t, a.db.Table("items").Create(entries{"name": "a"}).Error, a.pick(perEngine{mysql: "Error 1364", postgres: "23502"}))
}

func TestMapsWithAnAutoIncrementKeyGetTheirNumbers(t *testing.T) {
	type Parcel struct {
		ID   int64
		No   string `seq:"no,format=N{seq}"`
		Name string
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		maps := []entries{{"Name": "a"}, {"Name": "b"}}
		require.NoError(t, a.migrate(&Parcel{}).db.Model(&Parcel{}).Create(&maps).Error)
		var stored []item
		require.NoError(t, a.db.Table("parcels").Order("id").Find(&stored).Error)
		require.Equal(t, []item{{ID: 1, No: "N1", Name: "a"}, {ID: 2, No: "N2", Name: "b"}}, stored)
		require.Len(t, maps, 2)
		require.Equal(t, stored, []item{itemOf(t, maps[0]), itemOf(t, maps[1])})
	})
}
