package create

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestMixedOperationsKeepMemoryAndRowsInAgreement(t *testing.T) {
	models.OnEachPath(t, mixedOperations[models.AutoItem], mixedOperations[models.PlainItem])
}

func mixedOperations[T models.KeyStyle](p models.Paths) {
	for seed := range uint64(3) {
		p.Run(fmt.Sprint("seed ", seed), func(t *testing.T, a *apptest.App) {
			m := mixer[T]{App: a.Migrate(&basket[T]{}, new(T)), Rand: rand.New(rand.NewPCG(seed, 0))}
			for range 60 {
				before := models.StoredItems(m.App)
				operation, given, memory := m.step(before)
				after := map[int64]models.Item{}
				for _, row := range models.StoredItems(m.App) {
					after[row.ID] = row
				}
				for i, held := range memory {
					require.Contains(t, after, held.ID, "%s: row %d holds an ID that no row has", operation, i)
					require.NotEmpty(t, held.No, operation)
					require.Equal(t, after[held.ID].No, held.No, operation)
					require.Equal(t, after[held.ID].Email, given[i].Email, "%s: row %d holds another row's ID", operation, i)
				}
				for _, row := range before {
					if now := after[row.ID].No; now != row.No {
						require.Regexp(t, "^mine", now, "%s replaced the stored %s", operation, row.No)
					}
				}
			}
		})
	}
}

// mixer makes random calls that must all succeed.
type mixer[T models.KeyStyle] struct {
	*apptest.App
	*rand.Rand
	serial int
}

// batch returns new records, with or without presets, among records that hit stored rows by key.
func (m *mixer[T]) batch(stored []models.Item, key string) []models.Item {
	batch := make([]models.Item, 1+m.IntN(4))
	unhit := m.Perm(len(stored))
	for i := range batch {
		m.serial++
		if m.IntN(3) == 0 {
			batch[i].No = fmt.Sprint("mine", m.serial)
		}
		if key != "" && i < len(unhit) && m.IntN(2) == 0 {
			if batch[i].Email = stored[unhit[i]].Email; key == "id" {
				batch[i].ID = stored[unhit[i]].ID
			}
			continue
		}
		if m.IntN(2) == 0 {
			batch[i].Email = apptest.Ptr(fmt.Sprint(m.serial))
		}
		if m.IntN(4) == 0 {
			batch[i].ID = int64(m.serial)
		}
	}
	return batch
}

// step makes one call, and returns its name and its records before and after.
func (m *mixer[T]) step(stored []models.Item) (operation string, given, memory []models.Item) {
	db, key := m.DB.Session(&gorm.Session{PrepareStmt: m.IntN(4) == 0, SkipDefaultTransaction: m.IntN(4) == 0}), "id"
	shapes := []string{"structs", "one by one", "batches", "maps", "Select", "Save", "children", "full save"}
	shape := shapes[m.IntN(len(shapes))]
	switch operation = shape; {
	case shape == "Save" || shape == "children" || shape == "full save":
	case m.IntN(4) == 0:
		key = ""
	default:
		form := models.UpsertForms[m.IntN(len(models.UpsertForms))]
		key = []string{"id", "email"}[m.IntN(2)]
		operation = fmt.Sprint(shape, ", ", form.Name, " by ", key)
		db = db.Clauses(form.Clause(m.App, key)).Session(&gorm.Session{})
	}
	given = m.batch(stored, key)
	records := models.As[T](given...)
	check := func(tx *gorm.DB) { require.NoError(m.T, tx.Error, operation) }
	switch shape {
	case "structs":
		check(db.Create(&records))
	case "one by one":
		for i := range records {
			check(db.Create(&records[i]))
		}
	case "batches":
		check(db.CreateInBatches(&records, 2))
	case "Select":
		check(db.Select("Email", "Name").Create(&records))
	case "Save":
		check(db.Save(&records))
	case "children", "full save":
		check(db.Session(&gorm.Session{FullSaveAssociations: shape == "full save"}).Create(&basket[T]{Items: records}))
	case "maps":
		maps := make([]apptest.Entries, len(given))
		for i, it := range given {
			if maps[i] = (apptest.Entries{"ID": it.ID, "no": it.No, "Name": ""}); it.Email != nil {
				maps[i]["Email"] = *it.Email
			}
		}
		check(db.Model(new(T)).Create(&maps))
		for i := range maps {
			records[i] = T(itemOf(m.T, maps[i]))
		}
	}
	for _, record := range records {
		memory = append(memory, models.Item(record))
	}
	return operation, given, memory
}
