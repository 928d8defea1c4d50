package adoption

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

type Contact struct {
	ID    int64   `gorm:"primaryKey;autoIncrement:false" seq:"contact_id"`
	Email *string `gorm:"size:64;uniqueIndex"`
}

// untaggedContact is a migration's copy of the model, whose keys the server gives.
type untaggedContact struct {
	ID    int64
	Email *string `gorm:"size:64;uniqueIndex"`
}

func (untaggedContact) TableName() string { return "contacts" }

func contactsWithKeys(first, last int64) (contacts []Contact) {
	for _, id := range apptest.Span(first, last) {
		contacts = append(contacts, Contact{ID: id})
	}
	return contacts
}

// requireCatchesUp has create succeed on the same record after at most one ErrRegressed, and on SQLite at once.
func requireCatchesUp(t *testing.T, a *apptest.App, create func(*Contact) error) {
	t.Helper()
	contact := Contact{}
	if err := create(&contact); err != nil {
		require.NotNil(t, a.Server, "%v", err)
		apptest.RequireError(t, err, seqplugin.ErrRegressed, "Contact.ID", "try again")
		require.Zero(t, contact.ID)
		require.NoError(t, create(&contact))
	}
	for range 5 {
		require.NoError(t, create(&Contact{}))
	}
}

func TestKeysCatchUpAfterAnImport(t *testing.T) {
	paths := map[string]func(*gorm.DB, *Contact) error{
		"Create": func(db *gorm.DB, c *Contact) error { return db.Create(c).Error },
		"with no transaction": func(db *gorm.DB, c *Contact) error {
			return db.Session(&gorm.Session{SkipDefaultTransaction: true}).Create(c).Error
		},
		"in the app's transaction": func(db *gorm.DB, c *Contact) error {
			return db.Transaction(func(tx *gorm.DB) error { return tx.Create(c).Error })
		},
		"prepared": func(db *gorm.DB, c *Contact) error {
			return db.Session(&gorm.Session{PrepareStmt: true}).Create(c).Error
		},
		"on one connection": func(db *gorm.DB, c *Contact) error {
			return db.Connection(func(conn *gorm.DB) error { return conn.Create(c).Error })
		},
		"a map": func(db *gorm.DB, _ *Contact) error {
			return db.Model(&Contact{}).Create(map[string]any{"Email": nil}).Error
		},
		"a batch":   func(db *gorm.DB, c *Contact) error { return db.Create([]*Contact{c, {}, {}}).Error },
		"Save":      func(db *gorm.DB, c *Contact) error { return db.Save([]*Contact{c}).Error },
		"an upsert": func(db *gorm.DB, c *Contact) error { return db.Clauses(apptest.DoNothing).Create(withEmail(c)).Error },
	}
	for name, path := range paths {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Migrate(&Contact{}).LimitToOneConnection()
				processes := []*apptest.App{a, a.AnotherProcess(), a.AnotherProcess()}
				busy := Contact{}
				a.Create(&busy)
				require.NoError(t, a.WithoutPlugin().CreateInBatches(contactsWithKeys(2, 1501), 500).Error)
				require.NoError(t, apptest.ErrorOf(processes[1].Seq.Peek(processes[1].DB, &Contact{}, "ID")))

				for _, p := range []*apptest.App{processes[1], processes[0], processes[2]} {
					requireCatchesUp(t, p, func(c *Contact) error { return path(p.DB, c) })
				}
				apptest.RequireAllOK(t, a.Audit(a.DB, &Contact{}))
			})
		})
	}
}

var emails int

func withEmail(c *Contact) *Contact {
	emails++
	c.Email = apptest.Ptr(fmt.Sprint(emails, "@example.com"))
	return c
}

func TestKeysCatchUpAfterFixturesMigrationsAndASpellWithoutThePlugin(t *testing.T) {
	for name, bypass := range map[string]func(*apptest.App){
		"fixtures":  func(a *apptest.App) { a.Create(contactsWithKeys(1, 3)) },
		"migration": func(a *apptest.App) { a.Create(make([]untaggedContact, 20)) },
		"a spell": func(a *apptest.App) {
			require.NoError(a.T, a.WithoutPlugin().Create(make([]untaggedContact, 1200)).Error)
		},
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				require.NoError(t, a.DB.AutoMigrate(&untaggedContact{}))
				require.NoError(t, a.Seq.Setup(t.Context(), &Contact{}))
				bypass(a)
				requireCatchesUp(t, a, func(c *Contact) error { return a.DB.Create(c).Error })
			})
		})
	}
}

func TestKeysCatchUpWithFixturesOfTheSameTransaction(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.SkipOnPostgres("a failed insert ends the transaction")
		tx := a.Migrate(&Contact{}).DB.Begin()
		defer tx.Rollback()
		require.NoError(t, tx.Create(contactsWithKeys(1, 3)).Error)
		requireCatchesUp(t, a, func(c *Contact) error { return tx.Create(c).Error })
	})
}

func TestKeysOfChildrenCatchUp(t *testing.T) {
	type Phone struct {
		ID     int64 `gorm:"primaryKey;autoIncrement:false" seq:"phone_id"`
		BookID *int64
	}
	type Book struct {
		ID     int64 `seq:"book_id"`
		Phones []Phone
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Book{}, &Phone{}).Create([]Phone{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 70}})
		book := Book{Phones: make([]Phone, 2)}
		if err := a.DB.Create(&book).Error; a.Server != nil {
			apptest.RequireError(t, err, seqplugin.ErrRegressed, "Phone.ID", "try again")
			a.Create(&book)
		}
		require.Equal(t, []Phone{{71, &book.ID}, {72, &book.ID}}, book.Phones)
		require.EqualValues(t, 6, a.Count(&Phone{}))
	})
}

func TestRacingCreatesWithNoTransactionCatchUpOnSQLite(t *testing.T) {
	a := apptest.OnSQLite(t).Migrate(&Contact{}).LimitToOneConnection()
	db := a.DB.Session(&gorm.Session{SkipDefaultTransaction: true})
	for range 10 {
		next := a.Row("contact_id").Value + 1
		a.Create(contactsWithKeys(next, next+50))
		apptest.Together(t, 8, func(int) error { return db.Create(&Contact{}).Error })
	}
}

func TestErrRegressedWrapsTheErrorOfPlainGORM(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&Contact{})
	a.Create(contactsWithKeys(1, 2))
	plain := a.WithoutPlugin().Create(&Contact{ID: 1}).Error
	err := a.DB.Create(&Contact{}).Error
	apptest.RequireError(t, err, seqplugin.ErrRegressed, plain.Error())
	var causes interface{ Unwrap() []error }
	require.ErrorAs(t, err, &causes)
	require.IsType(t, plain, causes.Unwrap()[1])

	translating := apptest.Open(t, a.DB.Dialector, &gorm.Config{TranslateError: true})
	a.Create(contactsWithKeys(1001, 1002))
	err = translating.DB.Create(&Contact{}).Error
	apptest.RequireError(t, err, seqplugin.ErrRegressed)
	require.ErrorIs(t, err, gorm.ErrDuplicatedKey)
}

func TestAnOrdinaryDuplicateMovesNothing(t *testing.T) {
	for _, translate := range []bool{false, true} {
		apptest.OnEachEngine(t, func(t *testing.T, first *apptest.App) {
			a := apptest.Open(t, first.DB.Dialector, &gorm.Config{TranslateError: translate}).Migrate(&Contact{})
			taken := apptest.Ptr("ada@example.com")
			a.Create(&Contact{Email: taken})
			a.Create(&Contact{ID: 50_000})
			before := a.Row("contact_id")
			plain := apptest.OpenGORM(t, a.DB.Dialector, &gorm.Config{TranslateError: translate})
			want := plain.Create(&Contact{ID: 7, Email: taken}).Error

			require.EqualError(t, a.DB.Create(&Contact{Email: taken}).Error, want.Error())
			err := a.DB.Transaction(func(tx *gorm.DB) error { return tx.Create(&Contact{Email: taken}).Error })
			require.EqualError(t, err, want.Error())
			require.Equal(t, before, a.Row("contact_id"))
		})
	}
}

func TestCallsThatSucceedKeepTheirNumbers(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Contact{}).Create(&Contact{ID: 500})
		contacts := make([]Contact, 3)
		a.Create(&contacts)
		require.Equal(t, contactsWithKeys(1, 3), contacts)
	})
}

func TestCatchingUpStaysBelowTheMaxOfARollingDeploy(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "contact_id", Value: 10_000, Max: 1_000_000}).Migrate(&Contact{})
		a.Create([]Contact{{ID: 10_001}, {ID: 12_000}, {ID: 1_000_001}})
		var last int64
		requireCatchesUp(t, a, func(c *Contact) error {
			defer func() { last = c.ID }()
			return a.DB.Create(c).Error
		})
		require.EqualValues(t, 12_006, last)
	})
}

func TestTheSameNumberOfAnotherScopeIsNoCollision(t *testing.T) {
	type Stub struct {
		ID       int64  `seq:"stub_id"`
		TenantID int64  `gorm:"uniqueIndex:stub_no"`
		No       int64  `gorm:"uniqueIndex:stub_no" seq:"stub,scope=TenantID"`
		Ref      string `gorm:"size:8;unique"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, first *apptest.App) {
		a := apptest.Open(t, first.DB.Dialector, &gorm.Config{TranslateError: true}).Migrate(&Stub{})
		a.Create(&Stub{TenantID: 1, Ref: "taken"})
		err := a.DB.Create(&Stub{TenantID: 2, Ref: "taken"}).Error
		require.ErrorIs(t, err, gorm.ErrDuplicatedKey)
		require.False(t, errors.Is(err, seqplugin.ErrRegressed))
	})
}
