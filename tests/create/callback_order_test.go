package create

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Statement belongs to tenant 1 unless a callback says otherwise.
type Statement struct {
	ID       int64  `gorm:"autoIncrement:false" seq:"statement_id"`
	TenantID int64  `gorm:"default:1"`
	No       int64  `seq:"statement,scope=TenantID,gapless"`
	Ref      string `gorm:"size:16;unique"`
}

// registrar is the end of a chain such as Before("gorm:create").
type registrar interface {
	Register(name string, callback func(*gorm.DB)) error
}

var callbackPlaces = map[string]func(*gorm.DB) registrar{
	"before the transaction": func(db *gorm.DB) registrar { return db.Callback().Create().Before("gorm:begin_transaction") },
	"before the hooks":       func(db *gorm.DB) registrar { return db.Callback().Create().Before("gorm:before_create") },
	"before the insert":      func(db *gorm.DB) registrar { return db.Callback().Create().Before("gorm:create") },
	"after the insert":       func(db *gorm.DB) registrar { return db.Callback().Create().After("gorm:create") },
	"before the children":    func(db *gorm.DB) registrar { return db.Callback().Create().Before("gorm:save_after_associations") },
	"before the commit": func(db *gorm.DB) registrar {
		return db.Callback().Create().Before("gorm:commit_or_rollback_transaction")
	},
}

// storyOf returns all that a tenancy callback sees, and all that the calls return and store.
func storyOf(a *apptest.App, place func(*gorm.DB) registrar, registersFirst bool) (story []string) {
	t, db, seq := a.T, a.WithoutPlugin(), seqplugin.New()
	defer seq.Close()
	register := func() error {
		return place(db).Register("app:tenant", func(db *gorm.DB) {
			if s, ok := db.Statement.Dest.(*Statement); ok {
				story = append(story, fmt.Sprint("saw ", *s))
				if s.No == 0 {
					s.TenantID = 7
				}
				if s.Ref == "refused" {
					_ = db.AddError(errors.New("refused"))
				}
			}
		})
	}
	if registersFirst {
		require.NoError(t, errors.Join(register(), db.Use(seq)))
	} else {
		require.NoError(t, errors.Join(db.Use(seq), register()))
	}
	require.NoError(t, db.Migrator().DropTable(&Statement{}, "t_sequence"))
	require.NoError(t, db.AutoMigrate(&Statement{}))
	require.NoError(t, seq.Setup(t.Context(), &Statement{}))

	create := func(db *gorm.DB, ref string) {
		s := Statement{Ref: ref}
		failed := db.Create(&s).Error != nil
		story = append(story, fmt.Sprint("gave ", s, failed))
	}
	create(db, "a")
	create(db, "a")
	create(db.Clauses(apptest.DoNothing), "a")
	create(db.Clauses(apptest.DoNothing), "b")
	require.NoError(t, db.Transaction(func(tx *gorm.DB) error {
		create(tx, "refused")
		return nil
	}))
	create(db, "refused")
	var stored []Statement
	require.NoError(t, db.Order("id").Find(&stored).Error)
	return append(story, fmt.Sprint("stored ", stored))
}

func TestCallbackDoesTheSameWhetherItIsRegisteredBeforeOrAfterThePlugin(t *testing.T) {
	for name, place := range callbackPlaces {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				story := storyOf(a, place, false)
				require.Equal(t, storyOf(a, place, true), story)
				if name == "before the insert" {
					require.Contains(t, story, "gave {1 7 1 a} false")
					require.EqualValues(t, 2, a.Row("statement:s=7").Value)
				}
			})
		})
	}
}

func TestInsertThatIsReplacedAfterThePluginIsStillNumbered(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		create := a.Migrate(&Statement{}).DB.Callback().Create()
		require.NoError(t, create.Replace("gorm:create", callbacks.Create(&callbacks.Config{CreateClauses: create.Clauses})))
		for range 2 {
			s := Statement{Ref: "a"}
			require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(&s).Error)
			require.Equal(t, Statement{1, 1, 1, "a"}, s)
		}
	})
}

func TestCallbackThatHidesAFailedInsertLeavesNoGap(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Statement{}).Create(&Statement{Ref: "a"})
		require.NoError(t, a.DB.Callback().Create().After("gorm:create").Register("app:hide", func(db *gorm.DB) { db.Error = nil }))
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return tx.Create(&Statement{Ref: "a"}).Error }))
		require.EqualValues(t, 1, a.Row("statement:s=1").Value)
	})
}
