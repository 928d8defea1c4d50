package tests

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
)

func TestEveryWayToCreateFillsAndStores(t *testing.T) {
	onEachPath(t, waysToCreate[autoItem], waysToCreate[plainItem])
}

func waysToCreate[T keyStyle](p paths) {
	each := func(create func(*gorm.DB, *T) error) func(*gorm.DB, []T) error {
		return func(db *gorm.DB, v []T) error {
			return errors.Join(create(db, &v[0]), create(db, &v[1]), create(db, &v[2]))
		}
	}
	in := func(session gorm.Session) func(*gorm.DB, []T) error {
		return func(db *gorm.DB, v []T) error { return db.Session(&session).Create(&v).Error }
	}
	ctx := p.t.Context()
	for name, create := range map[string]func(*gorm.DB, []T) error{
		"pointer":                each(func(db *gorm.DB, v *T) error { return db.Create(v).Error }),
		"pointer to pointer":     each(func(db *gorm.DB, v *T) error { return db.Create(&v).Error }),
		"Save":                   each(func(db *gorm.DB, v *T) error { return db.Save(v).Error }),
		"FirstOrCreate":          each(func(db *gorm.DB, v *T) error { return db.FirstOrCreate(v, "name = ?", item(*v).Name).Error }),
		"generic":                each(func(db *gorm.DB, v *T) error { return gorm.G[T](db).Create(ctx, v) }),
		"Select":                 each(func(db *gorm.DB, v *T) error { return db.Select("Name").Create(v).Error }),
		"slice":                  func(db *gorm.DB, v []T) error { return db.Create(v).Error },
		"slice of pointers":      func(db *gorm.DB, v []T) error { return db.Create([]*T{&v[0], &v[1], &v[2]}).Error },
		"pointer to array":       func(db *gorm.DB, v []T) error { return db.Create((*[3]T)(v)).Error },
		"Save of a slice":        func(db *gorm.DB, v []T) error { return db.Save(&v).Error },
		"Select of a slice":      func(db *gorm.DB, v []T) error { return db.Select("name").Create(&v).Error },
		"CreateInBatches":        func(db *gorm.DB, v []T) error { return db.CreateInBatches(&v, 2).Error },
		"generic in batches":     func(db *gorm.DB, v []T) error { return gorm.G[T](db).CreateInBatches(ctx, &v, 2) },
		"CreateBatchSize":        in(gorm.Session{CreateBatchSize: 2}),
		"PrepareStmt":            in(gorm.Session{PrepareStmt: true}),
		"SkipHooks":              in(gorm.Session{SkipHooks: true}),
		"SkipDefaultTransaction": in(gorm.Session{SkipDefaultTransaction: true}),
		"Transaction": func(db *gorm.DB, v []T) error {
			return db.Transaction(func(tx *gorm.DB) error { return tx.Create(&v).Error })
		},
		"Connection": func(db *gorm.DB, v []T) error {
			return db.Connection(func(conn *gorm.DB) error { return conn.Create(&v).Error })
		},
	} {
		p.run(name, func(t *testing.T, a *app) {
			batch := as[T](item{Name: "a"}, item{ID: 7, Name: "b"}, item{No: "mine", Name: "c"})
			require.NoError(t, create(a.db, batch))
			requireItems(a, batch, item{ID: 1001, No: "N1", Name: "a"}, item{ID: 7, No: "N2", Name: "b"}, item{ID: 1002, No: "mine", Name: "c"})
		})
	}
}

func TestCreateFillsOnlyWhatItStores(t *testing.T) {
	onEachPath(t, unstoredFields[autoItem], unstoredFields[plainItem])
}

func unstoredFields[T keyStyle](p paths) {
	for _, omit := range []string{"No", "no", "items.no"} {
		p.run("Omit "+omit, func(t *testing.T, a *app) {
			batch := as[T](item{Name: "a"})
			require.NoError(t, a.db.Omit(omit).Create(&batch).Error)
			requireItems(a, batch, item{ID: 1001, Name: "a"})
			require.Zero(t, a.row("no").Value)
		})
	}
	p.run("Select leaves the caller's list alone", func(t *testing.T, a *app) {
		columns := []string{"Name", "spare"}
		tx := a.db.Select(columns[:1]).Create(one[T](item{Name: "a", Email: ptr("unselected")}))
		require.NoError(t, tx.Error)
		require.Equal(t, []string{"Name", "spare"}, columns)
		require.Equal(t, []string{"Name"}, tx.Statement.Selects)
		require.Equal(t, []item{{ID: 1001, No: "N1", Name: "a"}}, a.items())
	})
	p.run("DryRun, ToSQL and an earlier error", func(t *testing.T, a *app) {
		var blank T
		require.NoError(t, a.db.Session(&gorm.Session{DryRun: true}).Create(&blank).Error)
		require.Contains(t, a.db.ToSQL(func(tx *gorm.DB) *gorm.DB {
			return tx.Clauses(clause.OnConflict{UpdateAll: true}).Create(&blank)
		}), "INSERT")
		failed := a.db.Session(&gorm.Session{})
		require.Error(t, failed.AddError(errRollBack))
		require.ErrorIs(t, failed.Create(&blank).Error, errRollBack)
		require.Zero(t, blank)
		a.requireIdle()
	})
	p.run("a failed insert", func(t *testing.T, a *app) {
		a.seed(item{ID: 1, No: "old", Email: ptr("taken")})
		batch := as[T](item{ID: 7}, item{No: "mine", Email: ptr("taken")})
		require.Error(t, a.db.Create(&batch).Error)
		require.Equal(t, as[T](item{ID: 7}, item{No: "mine", Email: ptr("taken")}), batch)
	})
}

func TestRecordThatCannotBeFilledIsAnError(t *testing.T) {
	onEachPath(t, badRecords[autoItem], badRecords[plainItem])
}

func badRecords[T keyStyle](p paths) {
	p.run("refused", func(t *testing.T, a *app) {
		var blank T
		for remedy, records := range map[string][]any{
			"pass a pointer":          {blank, [2]T{}},
			"only records that exist": {[]*T{&blank, nil}, entries(nil), []entries{{}, nil}},
			"or a map":                {&Order{}, &[]Order{{}}, map[string]string{"name": "a"}},
		} {
			for _, record := range records {
				requireError(t, a.db.Model(new(T)).Create(record).Error, gorm.ErrInvalidData, "Item", remedy)
			}
		}
		require.ErrorIs(t, a.db.Create(&[]T{}).Error, gorm.ErrEmptySlice)
		require.ErrorIs(t, a.db.Save(&[]T{}).Error, gorm.ErrEmptySlice)
		require.Zero(t, blank)
		a.requireIdle()
	})
	p.run("listed twice", func(t *testing.T, a *app) {
		var twice T
		requireError(t, a.db.Create([]*T{&twice, &twice}).Error, gorm.ErrInvalidData, "each record once")
		require.Zero(t, twice)
		require.Empty(t, a.items())
	})
}

// Hooked does in BeforeCreate what its Note says.
type Hooked struct {
	ID   int64  `seq:"id"`
	No   string `gorm:"size:32" seq:"no,format=N{seq}"`
	Note string `gorm:"size:32;unique"`
	Seen string
}

func (h *Hooked) BeforeCreate(tx *gorm.DB) error {
	h.Seen = h.No
	switch h.Note {
	case "own":
		h.No = "the hook's"
	case "select":
		tx.Statement.Select("Note", "Seen")
	case "omit":
		tx.Statement.Omit("No")
	case "upsert":
		tx.Statement.AddClause(clause.OnConflict{Columns: []clause.Column{{Name: "note"}}, UpdateAll: true})
	}
	return nil
}

func TestHooksSeeTheNumberAndMayChangeTheStatement(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "id", Value: 1000}).migrate(&Hooked{})
		for _, want := range []Hooked{
			{1001, "N1", "plain", "N1"},
			{1002, "the hook's", "own", "N2"},
			{1003, "N3", "select", "N3"},
			{1004, "", "omit", "N4"},
			{1005, "N5", "upsert", "N5"},
			{1005, "N5", "upsert", "N6"},
		} {
			got, stored := Hooked{Note: want.Note}, Hooked{}
			a.create(&got)
			require.NoError(t, a.db.Take(&stored, "note = ?", want.Note).Error)
			require.Equal(t, want, got)
			require.Equal(t, want, stored)
		}
	})
}

func TestSaveWipesABlankNumberUnlessTheFieldIsCreateOnly(t *testing.T) {
	type Receipt struct {
		ID      int64 `seq:"id"`
		Open    int64 `seq:"id"`
		Guarded int64 `gorm:"<-:create" seq:"id"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Receipt{}).create(&Receipt{})
		require.NoError(t, a.db.Save(&Receipt{ID: 1}).Error)
		var stored Receipt
		require.NoError(t, a.db.Take(&stored).Error)
		require.Equal(t, Receipt{ID: 1, Guarded: 3}, stored)
	})
}
