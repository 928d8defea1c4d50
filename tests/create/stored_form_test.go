package create

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

type Voucher struct {
	ID       int64
	Tenant   int64 `gorm:"default:1"`
	IssuedAt *time.Time
	Note     string
	No       string `seq:"voucher,format=I-{seq:3}"`
}

// cachedAndGapless runs test with each kind of number, and gives it the option that sets Voucher's tag.
func cachedAndGapless(t *testing.T, tag string, test func(*testing.T, seqplugin.Option)) {
	t.Run("cached", func(t *testing.T) { test(t, seqplugin.WithTag(Voucher{}, "No", tag)) })
	t.Run("gapless", func(t *testing.T) { test(t, seqplugin.WithTag(Voucher{}, "No", tag+",gapless")) })
}

func storedVoucher(a *apptest.App) (stored Voucher) {
	require.NoError(a.T, a.DB.Take(&stored, 1).Error)
	return stored
}

func TestColumnThatIsShorterThanItsFormatIsRefusedUntilItIsWidened(t *testing.T) {
	for _, unique := range []string{"", " UNIQUE"} {
		cachedAndGapless(t, "voucher,format=I-{seq:3}", func(t *testing.T, tag seqplugin.Option) {
			a := apptest.OnLaxServer(t, "false", tag)
			a.Exec("CREATE TABLE vouchers (id bigint PRIMARY KEY, tenant bigint, issued_at date, note text, no varchar(4)" + unique + ")")
			require.NoError(t, a.Seq.Setup(t.Context(), &Voucher{}))
			require.NoError(t, a.DB.Omit("No").Create(&Voucher{ID: 1}).Error)

			voucher := Voucher{ID: 2}
			for _, err := range []error{
				a.DB.Create(&voucher).Error, a.DB.Clauses(apptest.DoNothing).Create(&voucher).Error, a.Seq.Assign(a.DB, &Voucher{ID: 1}),
			} {
				apptest.RequireError(t, err, seqplugin.ErrExhausted, "Voucher.No", "vouchers", "widen")
			}
			require.EqualValues(t, 1, a.Count(&Voucher{}))
			require.Empty(t, voucher.No+storedVoucher(a).No)

			a.Exec("ALTER TABLE vouchers " + a.Pick(apptest.PerEngine{MySQL: "MODIFY no varchar(5)", Postgres: "ALTER no TYPE varchar(5)"}))
			a.Create(&voucher)
			require.Len(t, voucher.No, 5)
		})
	}
}

func TestIntegerThatItsColumnWouldClampIsRefused(t *testing.T) {
	type Tally struct {
		N int64 `seq:"tally"`
	}
	a := apptest.OnLaxServer(t, "false").Define(seqplugin.Sequence{Name: "tally", Value: 32766})
	a.Exec("CREATE TABLE tallies (n smallint)")
	a.Create(&Tally{})
	apptest.RequireError(t, a.DB.Create(&Tally{}).Error, seqplugin.ErrExhausted, "Tally.N", "32768")
}

func TestUpdateFromAStaleStructKeepsTheStoredNumber(t *testing.T) {
	type patch struct{ Note, No string }
	updates := map[string]func(db *gorm.DB, stale Voucher) *gorm.DB{
		"Save":            func(db *gorm.DB, stale Voucher) *gorm.DB { return db.Save(&stale) },
		"Save of a slice": func(db *gorm.DB, stale Voucher) *gorm.DB { return db.Save([]Voucher{stale}) },
		"all columns":     func(db *gorm.DB, stale Voucher) *gorm.DB { return db.Model(&stale).Select("*").Updates(stale) },
		"without hooks":   func(db *gorm.DB, stale Voucher) *gorm.DB { return db.Select("vouchers.*").UpdateColumns(&stale) },
		"another's fields": func(db *gorm.DB, stale Voucher) *gorm.DB {
			return db.Model(&stale).Select("*").Updates(patch{Note: stale.Note})
		},
	}
	for _, manual := range []string{"", ",manual"} {
		cachedAndGapless(t, "voucher,format=I-{seq:3}"+manual, func(t *testing.T, tag seqplugin.Option) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				require.NoError(t, a.Migrate(&Voucher{}).DB.Omit("No").Create(&Voucher{}).Error)
				require.NoError(t, a.Seq.Assign(a.DB, &Voucher{ID: 1}))
				for name, update := range updates {
					for range 2 { // the second changes nothing, after which Save on MySQL tries an upsert
						want := Voucher{ID: 1, Tenant: 1, Note: name}
						require.NoError(t, update(a.DB, want).Error, name)
						want.No = "I-001"
						require.Equal(t, want, storedVoucher(a))
					}
				}
			}, tag)
		})
	}
}

func TestUpdateThatNamesTheNumberClearsOrChangesIt(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Voucher{}).Create(&Voucher{})
		for i, wipe := range []func(*gorm.DB) *gorm.DB{
			func(db *gorm.DB) *gorm.DB { return db.Select("No").Updates(Voucher{}) },
			func(db *gorm.DB) *gorm.DB { return db.Select("*", "no").Updates(Voucher{ID: 1}) },
			func(db *gorm.DB) *gorm.DB { return db.Update("no", "") },
		} {
			require.NoError(t, a.DB.Save(&Voucher{ID: 1, No: "typed"}).Error)
			require.Equal(t, "typed", storedVoucher(a).No)
			require.NoError(t, wipe(a.DB.Model(&Voucher{ID: 1})).Error)
			require.Empty(t, storedVoucher(a).No, i)
		}
	})
}

func TestOmittedInputThatWouldBeStoredOtherwiseIsRefused(t *testing.T) {
	cachedAndGapless(t, "voucher,format={yyyy}-{seq},scope=Tenant,reset=yearly,date=IssuedAt", func(t *testing.T, tag seqplugin.Option) {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			db := a.Migrate(&Voucher{}).DB.Omit("Tenant", "issued_at").Session(&gorm.Session{})
			apptest.RequireError(t, db.Create(&Voucher{Tenant: 7}).Error, seqplugin.ErrInvalidTag, "Voucher.No", "Tenant", "Omit")
			apptest.RequireError(t, db.Create([]Voucher{{}, {IssuedAt: &apptest.Christmas}}).Error, seqplugin.ErrInvalidTag, "IssuedAt")
			apptest.RequireError(t, db.Model(&Voucher{}).Create(apptest.Entries{"tenant": 7}).Error, seqplugin.ErrInvalidTag, "Tenant")
			require.Zero(t, a.Count(&Voucher{}))

			vouchers := []Voucher{{}, {Tenant: 1}}
			require.NoError(t, db.Create(vouchers).Error)
			require.Equal(t, []string{"2026-1", "2026-2"}, []string{vouchers[0].No, vouchers[1].No})
		}, tag)
	})
}
