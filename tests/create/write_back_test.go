package create

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Crate's fields all have defaults, so GORM writes the server's values back into each.
type Crate struct {
	ID   int64  `seq:"crate_id"`
	No   int64  `gorm:"default:(-1)" seq:"crate_no"`
	Code string `gorm:"size:8;unique"`
}

func TestWriteBackReplacesNoGeneratedValue(t *testing.T) {
	const rest = "no bigint DEFAULT -1, code varchar(8) UNIQUE"
	for shape, columns := range map[string]apptest.PerEngine{
		"counting key": {
			MySQL:    "id bigint AUTO_INCREMENT PRIMARY KEY, " + rest,
			Postgres: "id bigserial PRIMARY KEY, " + rest, SQLite: "id integer PRIMARY KEY, " + rest,
		},
		"plain key": {
			MySQL: "id bigint PRIMARY KEY, " + rest, Postgres: "id bigint PRIMARY KEY, " + rest, SQLite: "id bigint PRIMARY KEY, " + rest,
		},
		"another column counts": {
			MySQL:    "id bigint PRIMARY KEY, line bigint AUTO_INCREMENT UNIQUE, " + rest,
			Postgres: "id bigint PRIMARY KEY, line bigserial UNIQUE, " + rest,
			SQLite:   "id bigint UNIQUE, line integer PRIMARY KEY, " + rest,
		},
	} {
		t.Run(shape, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Exec("CREATE TABLE crates (" + a.Pick(columns) + ")")
				a.Exec("INSERT INTO crates (id, no, code) VALUES (1000, 2000, 'stored')")
				require.NoError(t, a.Seq.Setup(t.Context(), &Crate{}))
				byCode := []clause.Column{{Name: "code"}}
				for name, clauses := range map[string][]clause.Expression{
					"insert":              nil,
					"insert returning":    {clause.Returning{}},
					"DoNothing":           {apptest.DoNothing},
					"DoNothing returning": {apptest.DoNothing, clause.Returning{}},
					"INSERT IGNORE":       {a.InsertIgnore()},
					"UpdateAll":           {clause.OnConflict{Columns: byCode, UpdateAll: true}},
					"update of no record": {clause.OnConflict{
						Columns: byCode, DoUpdates: clause.AssignmentColumns([]string{"code"}),
						Where: clause.Where{Exprs: []clause.Expression{gorm.Expr("1 = 0")}},
					}},
				} {
					codes := []string{"a", "stored", "z"}
					if name == "insert" || name == "insert returning" {
						codes[1] = "m"
					}
					t.Run(name, func(t *testing.T) { requireCratesAgree(t, a.DB.Clauses(clauses...).Session(&gorm.Session{}), codes) })
				}
			})
		})
	}
}

// requireCratesAgree creates the codes in each form, and compares memory with the table.
func requireCratesAgree(t *testing.T, db *gorm.DB, codes []string) {
	plain := db.Session(&gorm.Session{NewDB: true})
	_, returnsAll := db.Statement.Clauses["RETURNING"]
	requireStored := func(form string, crates ...Crate) {
		t.Helper()
		defer plain.Delete(&Crate{}, "code <> 'stored'")
		var stored []Crate
		require.NoError(t, plain.Order("code").Find(&stored, "code IN ?", codes).Error)
		if returnsAll && len(crates) < len(codes) { // GORM then drops a skipped record from a slice
			stored = slices.DeleteFunc(stored, func(c Crate) bool { return c.Code == "stored" })
		}
		require.Equal(t, stored, crates, form)
		for _, crate := range crates {
			require.GreaterOrEqual(t, min(crate.ID, crate.No), int64(1000), form)
		}
	}
	newCrates := func() []Crate { return []Crate{{Code: codes[0]}, {Code: codes[1]}, {Code: codes[2]}} }
	newMaps := func() []apptest.Entries {
		return []apptest.Entries{{"code": codes[0]}, {"code": codes[1]}, {"code": codes[2]}}
	}
	cratesOf := func(maps []apptest.Entries) (crates []Crate) {
		for _, m := range maps {
			id, _ := m["id"].(int64)
			no, _ := m["no"].(int64)
			code, _ := m["code"].(string)
			crates = append(crates, Crate{id, no, code})
		}
		return crates
	}

	crates := newCrates()
	for i := range crates {
		require.NoError(t, db.Create(&crates[i]).Error)
	}
	requireStored("structs", crates...)

	crates = newCrates()
	require.NoError(t, db.Create(&crates).Error)
	requireStored("a slice", crates...)

	crates = newCrates()
	pointers := []*Crate{&crates[0], &crates[1], &crates[2]}
	require.NoError(t, db.Create(&pointers).Error)
	crates = nil
	for _, crate := range pointers {
		crates = append(crates, *crate)
	}
	requireStored("pointers", crates...)

	maps := newMaps()
	for _, m := range maps {
		require.NoError(t, db.Model(&Crate{}).Create(m).Error)
	}
	requireStored("maps", cratesOf(maps)...)

	maps = newMaps()
	require.NoError(t, db.Model(&Crate{}).Create(&maps).Error)
	requireStored("a slice of maps", cratesOf(maps[:len(codes)])...) // GORM appends what it is returned
}

func TestUntaggedCountingKeyOfASkippedRecordGoesToNoOther(t *testing.T) {
	type Parcel struct {
		ID   int64
		No   int64  `seq:"parcel"`
		Code string `gorm:"size:8;unique"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Parcel{}).Create(&Parcel{Code: "stored"})
		for i, skip := range []clause.Expression{apptest.DoNothing, a.InsertIgnore()} {
			batch := []Parcel{{Code: "stored"}, {Code: string(rune('x' + i))}}
			require.NoError(t, a.DB.Clauses(skip).Create(&batch).Error)
			var stored []Parcel
			require.NoError(t, a.DB.Order("code").Find(&stored, "code IN ?", []string{"stored", string(rune('x' + i))}).Error)
			require.Equal(t, stored, batch)
		}
	})
}
