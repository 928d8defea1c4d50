package create

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestEveryWayToCreateFillsAndStores(t *testing.T) {
	models.OnEachPath(t, waysToCreate[models.AutoItem], waysToCreate[models.PlainItem])
}

func waysToCreate[T models.KeyStyle](p models.Paths) {
	each := func(create func(*gorm.DB, *T) error) func(*gorm.DB, []T) error {
		return func(db *gorm.DB, v []T) error {
			return errors.Join(create(db, &v[0]), create(db, &v[1]), create(db, &v[2]))
		}
	}
	in := func(session gorm.Session) func(*gorm.DB, []T) error {
		return func(db *gorm.DB, v []T) error { return db.Session(&session).Create(&v).Error }
	}
	ctx := p.T.Context()
	for name, create := range map[string]func(*gorm.DB, []T) error{
		"pointer":                each(func(db *gorm.DB, v *T) error { return db.Create(v).Error }),
		"pointer to pointer":     each(func(db *gorm.DB, v *T) error { return db.Create(&v).Error }),
		"Save":                   each(func(db *gorm.DB, v *T) error { return db.Save(v).Error }),
		"FirstOrCreate":          each(func(db *gorm.DB, v *T) error { return db.FirstOrCreate(v, "name = ?", models.Item(*v).Name).Error }),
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
		p.Run(name, func(t *testing.T, a *apptest.App) {
			batch := models.As[T](models.Item{Name: "a"}, models.Item{ID: 7, Name: "b"}, models.Item{No: "mine", Name: "c"})
			require.NoError(t, create(a.DB, batch))
			models.RequireItems(a, batch, models.Item{ID: 1001, No: "N1", Name: "a"},
				models.Item{ID: 7, No: "N2", Name: "b"}, models.Item{ID: 1002, No: "mine", Name: "c"})
		})
	}
}

func TestCreateFillsOnlyWhatItStores(t *testing.T) {
	models.OnEachPath(t, unstoredFields[models.AutoItem], unstoredFields[models.PlainItem])
}

func unstoredFields[T models.KeyStyle](p models.Paths) {
	for _, omit := range []string{"No", "no", "items.no"} {
		p.Run("Omit "+omit, func(t *testing.T, a *apptest.App) {
			batch := models.As[T](models.Item{Name: "a"})
			require.NoError(t, a.DB.Omit(omit).Create(&batch).Error)
			models.RequireItems(a, batch, models.Item{ID: 1001, Name: "a"})
			require.Zero(t, a.Row("no").Value)
		})
	}
	p.Run("Select leaves the caller's list alone", func(t *testing.T, a *apptest.App) {
		columns := []string{"Name", "spare"}
		tx := a.DB.Select(columns[:1]).Create(models.One[T](models.Item{Name: "a", Email: apptest.Ptr("unselected")}))
		require.NoError(t, tx.Error)
		require.Equal(t, []string{"Name", "spare"}, columns)
		require.Equal(t, []string{"Name"}, tx.Statement.Selects)
		require.Equal(t, []models.Item{{ID: 1001, No: "N1", Name: "a"}}, models.StoredItems(a))
	})
	p.Run("DryRun, ToSQL and an earlier error", func(t *testing.T, a *apptest.App) {
		var blank T
		require.NoError(t, a.DB.Session(&gorm.Session{DryRun: true}).Create(&blank).Error)
		require.Contains(t, a.DB.ToSQL(func(tx *gorm.DB) *gorm.DB {
			return tx.Clauses(clause.OnConflict{UpdateAll: true}).Create(&blank)
		}), "INSERT")
		failed := a.DB.Session(&gorm.Session{})
		require.Error(t, failed.AddError(apptest.ErrRollBack))
		require.ErrorIs(t, failed.Create(&blank).Error, apptest.ErrRollBack)
		require.Zero(t, blank)
		requireIdle(a)
	})
	p.Run("a failed insert", func(t *testing.T, a *apptest.App) {
		models.SeedItems(a, models.Item{ID: 1, No: "old", Email: apptest.Ptr("taken")})
		batch := models.As[T](models.Item{ID: 7}, models.Item{No: "mine", Email: apptest.Ptr("taken")})
		require.Error(t, a.DB.Create(&batch).Error)
		require.Equal(t, models.As[T](models.Item{ID: 7}, models.Item{No: "mine", Email: apptest.Ptr("taken")}), batch)
	})
}

func TestRecordThatCannotBeFilledIsAnError(t *testing.T) {
	models.OnEachPath(t, badRecords[models.AutoItem], badRecords[models.PlainItem])
}

func badRecords[T models.KeyStyle](p models.Paths) {
	p.Run("refused", func(t *testing.T, a *apptest.App) {
		var blank T
		for remedy, records := range map[string][]any{
			"pass a pointer":          {blank, [2]T{}},
			"only records that exist": {[]*T{&blank, nil}, apptest.Entries(nil), []apptest.Entries{{}, nil}},
			"or a map":                {&models.Order{}, &[]models.Order{{}}, map[string]string{"name": "a"}},
		} {
			for _, record := range records {
				apptest.RequireError(t, a.DB.Model(new(T)).Create(record).Error, gorm.ErrInvalidData, "Item", remedy)
			}
		}
		require.ErrorIs(t, a.DB.Create(&[]T{}).Error, gorm.ErrEmptySlice)
		require.ErrorIs(t, a.DB.Save(&[]T{}).Error, gorm.ErrEmptySlice)
		require.Zero(t, blank)
		requireIdle(a)
	})
	p.Run("listed twice", func(t *testing.T, a *apptest.App) {
		var twice T
		apptest.RequireError(t, a.DB.Create([]*T{&twice, &twice}).Error, gorm.ErrInvalidData, "each record once")
		require.Zero(t, twice)
		require.Empty(t, models.StoredItems(a))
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
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "id", Value: 1000}).Migrate(&Hooked{})
		for _, want := range []Hooked{
			{1001, "N1", "plain", "N1"},
			{1002, "the hook's", "own", "N2"},
			{1003, "N3", "select", "N3"},
			{1004, "", "omit", "N4"},
			{1005, "N5", "upsert", "N5"},
			{1005, "N5", "upsert", "N6"},
		} {
			got, stored := Hooked{Note: want.Note}, Hooked{}
			a.Create(&got)
			require.NoError(t, a.DB.Take(&stored, "note = ?", want.Note).Error)
			require.Equal(t, want, got)
			require.Equal(t, want, stored)
		}
	})
}

func TestSaveKeepsAnIntegerThatIsBlankInTheStruct(t *testing.T) {
	type Receipt struct {
		ID      int64 `seq:"id"`
		Open    int64 `seq:"id"`
		Guarded int64 `gorm:"<-:create" seq:"id"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Receipt{}).Create(&Receipt{})
		require.NoError(t, a.DB.Save(&Receipt{ID: 1}).Error)
		var stored Receipt
		require.NoError(t, a.DB.Take(&stored).Error)
		require.Equal(t, Receipt{ID: 1, Open: 2, Guarded: 3}, stored)
	})
}

// requireIdle checks that nothing is stored, claimed or left holding a connection.
func requireIdle(a *apptest.App) {
	a.T.Helper()
	pool, err := a.DB.DB()
	require.NoError(a.T, err)
	require.Zero(a.T, pool.Stats().InUse, "a connection leaked")
	require.Empty(a.T, models.StoredItems(a))
	require.EqualValues(a.T, 1000, a.Row("id").Value)
}
