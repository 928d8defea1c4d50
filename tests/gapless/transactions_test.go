package gapless

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// pretendingPool's transactions do nothing, like those of gorm.io/sharding.
type pretendingPool struct{ gorm.ConnPool }

func (p *pretendingPool) BeginTx(context.Context, *sql.TxOptions) (gorm.ConnPool, error) {
	return p, nil
}
func (*pretendingPool) Commit() error   { return nil }
func (*pretendingPool) Rollback() error { return nil }

// tracingPool hides its real transactions in a type of its own.
type tracingPool struct{ gorm.ConnPool }

func (p *tracingPool) BeginTx(ctx context.Context, opts *sql.TxOptions) (gorm.ConnPool, error) {
	tx, err := p.ConnPool.(*sql.DB).BeginTx(ctx, opts)
	return &struct{ gorm.Tx }{tx}, err
}

func onPool(a *apptest.App, pool gorm.ConnPool) *gorm.DB {
	db := a.DB.WithContext(a.T.Context())
	db.ConnPool, db.Statement.ConnPool = pool, pool
	return db
}

func TestGaplessRefusesATransactionThatOnlyPretends(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		models.WithDockets(a).Create(&models.Docket{TenantID: 7})
		db := onPool(a, &pretendingPool{a.DB.ConnPool})
		for name, number := range models.DocketPaths {
			require.ErrorIs(t, number(a, db, 7), gorm.ErrInvalidTransaction, name)
			require.ErrorIs(t, number(a, db.Begin(), 7), gorm.ErrInvalidTransaction, name)
		}
		models.RequireDockets(a, 7, 1)
	})
}

func TestGaplessWorksInAWrappedTransaction(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		db := onPool(models.WithDockets(a), &tracingPool{a.DB.ConnPool})
		for name, number := range models.DocketPaths {
			require.NoError(t, number(a, db, 7), name)
			require.ErrorIs(t, db.Transaction(func(tx *gorm.DB) error {
				return errors.Join(number(a, tx, 7), apptest.ErrRollBack)
			}), apptest.ErrRollBack)
		}
		models.RequireDockets(a, 7, int64(len(models.DocketPaths)))
	})
}

func TestTransactionThatADeadlockEndedTakesNoNumber(t *testing.T) {
	a := models.WithDockets(apptest.OnServer(t))
	a.Create([]models.Binder{{ID: 101}, {ID: 102}})
	a.Create(&models.Docket{TenantID: 7})
	txs, errs := []*gorm.DB{a.DB.Begin(), a.DB.Begin()}, make([]error, 2)
	for i, tx := range txs {
		defer tx.Rollback()
		require.NoError(t, tx.Exec("UPDATE binders SET name = 'mine' WHERE id = ?", 101+i).Error)
	}
	apptest.Together(t, 2, func(i int) error {
		errs[i] = txs[i].Exec("UPDATE binders SET name = 'also mine' WHERE id = ?", 102-i).Error
		return nil
	})
	victim := txs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]

	for name, number := range models.DocketPaths {
		require.Error(t, number(a, victim, 7), name)
	}
	_, err := a.Seq.NextGapless(victim, models.DocketRow(7))
	require.Error(t, err)
	models.RequireDockets(a, 7, 1)
}

func TestDeadlockAtTheInsertErasesNoNumberOfARival(t *testing.T) {
	a := models.WithDockets(apptest.OnServer(t))
	a.Create(&models.Docket{TenantID: 7})
	rival, tx := a.DB.Begin(), a.DB.Begin()
	defer rival.Rollback()
	defer tx.Rollback()
	require.NoError(t, rival.Create(append(models.DocketsOf(8, 8, 8, 8, 8, 8),
		models.Docket{TenantID: 8, Ref: apptest.Ptr("contested")})).Error)

	failed := make(chan error, 1)
	go func() { failed <- tx.Create(&models.Docket{TenantID: 7, Ref: apptest.Ptr("contested")}).Error }()
	apptest.Eventually(t, "the INSERT waits", func() bool {
		return a.Server.Int(a.Pick(apptest.PerEngine{
			MySQL:    "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE db = DATABASE() AND info LIKE 'INSERT INTO _dockets%'",
			Postgres: "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
		})) > 0
	})
	require.NoError(t, rival.Create(&models.Docket{TenantID: 7}).Error)
	require.NoError(t, rival.Commit().Error)
	require.Error(t, <-failed)
	tx.Commit() // as an app does that ignores the error
	models.RequireDockets(a, 7, 2)
}

func TestSavepointsAreReleased(t *testing.T) {
	a, link := models.WithDockets(apptest.OnServer(t)).ViaRelay()
	a.Create(&models.Docket{TenantID: 7, Ref: apptest.Ptr("taken")})
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		for _, number := range models.DocketPaths {
			require.NoError(t, number(a, tx, 7))
			require.Error(t, tx.Create(&models.Docket{TenantID: 7, Ref: apptest.Ptr("taken")}).Error)
		}
		if a.OnPostgres() {
			var locks int
			require.NoError(t, tx.Raw("SELECT COUNT(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'transactionid'").
				Scan(&locks).Error)
			require.Equal(t, 1, locks, "each open savepoint holds one more")
		}
		return nil
	}))
	released := link.Requests("RELEASE SAVEPOINT")
	made := link.Requests("SAVEPOINT") - released - link.Requests("ROLLBACK TO SAVEPOINT")
	require.Positive(t, made)
	require.Equal(t, made, released)
	models.RequireDockets(a, 7, 1+int64(len(models.DocketPaths)))
}

// Fuse panics in the hook that it names. Its Spare is saved before it is.
type Fuse struct {
	ID       int64
	No       int64 `seq:"fuse,gapless"`
	PanicsIn string
	SpareID  *int64
	Spare    *SpareFuse
}

type SpareFuse struct {
	ID     int64
	Panics bool
}

func panicIf(condition bool) error {
	if condition {
		panic("blown")
	}
	return nil
}

func (f *Fuse) BeforeCreate(*gorm.DB) error      { return panicIf(f.PanicsIn == "BeforeCreate") }
func (f *Fuse) AfterCreate(*gorm.DB) error       { return panicIf(f.PanicsIn == "AfterCreate") }
func (f *SpareFuse) BeforeCreate(*gorm.DB) error { return panicIf(f.Panics) }

func TestPanickingHookLeavesNoLockAndNoGap(t *testing.T) {
	for name, fuse := range map[string]func() *Fuse{
		"BeforeCreate": func() *Fuse { return &Fuse{PanicsIn: "BeforeCreate"} },
		"association":  func() *Fuse { return &Fuse{Spare: &SpareFuse{Panics: true}} },
		"AfterCreate":  func() *Fuse { return &Fuse{PanicsIn: "AfterCreate"} },
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				db := a.Migrate(&SpareFuse{}, &Fuse{}).DB.WithContext(t.Context())
				blown := fuse()
				require.PanicsWithValue(t, "blown", func() { db.Create(blown) })
				require.Zero(t, blown.No)
				pool, err := a.DB.DB()
				require.NoError(t, err)
				require.Zero(t, pool.Stats().InUse, "GORM's transaction is still open")

				require.NoError(t, db.Transaction(func(tx *gorm.DB) error {
					require.PanicsWithValue(t, "blown", func() { tx.Create(fuse()) })
					return tx.Create(&Fuse{}).Error
				}))
				var numbers []int64
				require.NoError(t, db.Model(&Fuse{}).Order("no").Pluck("no", &numbers).Error)
				require.Equal(t, apptest.Span(1, a.Row("fuse").Value), numbers)
			})
		})
	}
}

func TestGaplessWorksWithPrepareStmtTwice(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, first *apptest.App) {
		a := apptest.Open(t, models.WithDockets(first).DB.Dialector, &gorm.Config{PrepareStmt: true})
		twice := &gorm.Session{PrepareStmt: true}
		for name, number := range models.DocketPaths {
			require.NoError(t, number(a, a.DB.Session(twice), 7), name)
			require.NoError(t, a.DB.Session(twice).Transaction(func(tx *gorm.DB) error { return number(a, tx, 7) }), name)
			require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return number(a, tx.Session(twice), 7) }), name)
		}
		models.RequireDockets(a, 7, 3*int64(len(models.DocketPaths)))
	})
}

func TestGaplessCountsInOneTableWhateverTheSessionSelects(t *testing.T) {
	first := models.WithDockets(apptest.OnServer(t))
	first.Create(&models.Docket{TenantID: 7})
	decoy := apptest.OtherSchema(t, first.Server)
	first.Exec("CREATE TABLE " + decoy + ".t_sequence AS SELECT * FROM t_sequence")
	home := first.Pick(apptest.PerEngine{MySQL: first.Server.Name, Postgres: "public"})

	for _, a := range []*apptest.App{first, apptest.On(t, first.Server)} { // the second has not seen the table yet
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			use := a.Pick(apptest.PerEngine{MySQL: "USE ", Postgres: "SET LOCAL search_path = "})
			require.NoError(t, tx.Exec(use+decoy).Error)
			defer tx.Exec(use + home)
			return tx.Table(home + ".dockets").Create(models.DocketsOf(7, 8)).Error
		}))
	}
	models.RequireDockets(first, 7, 3)
	models.RequireDockets(first, 8, 2)
}

func TestGaplessFindsItsRowWhateverTheSessionsCharacterSet(t *testing.T) {
	type Coupon struct {
		ID int64
		No int64 `seq:"reçu,gapless"`
	}
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "pgx needs UTF-8")).Migrate(&Coupon{})
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Exec("SET NAMES latin1").Error)
		defer tx.Exec("SET NAMES utf8mb4")
		return tx.Create(&Coupon{}).Error
	}))
	require.EqualValues(t, 1, a.Row("reçu").Value)
}

func TestGaplessLeavesTheSessionAsItWas(t *testing.T) {
	a := models.WithDockets(apptest.OnServer(t))
	a.Create(&models.Docket{TenantID: 7})
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		state := func() (text string) {
			require.NoError(t, tx.Raw(a.Pick(apptest.PerEngine{
				MySQL:    "SELECT CONCAT_WS(' ', LAST_INSERT_ID(), @@innodb_lock_wait_timeout, @@lock_wait_timeout)",
				Postgres: "SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings",
			})).Scan(&text).Error)
			return text
		}
		require.NoError(t, tx.Create(&models.Binder{}).Error)
		before := state()
		require.NoError(t, tx.Create(models.DocketsOf(7, 8)).Error)
		require.NoError(t, models.DocketPaths["Assign"](a, tx, 7))
		require.Equal(t, before, state())
		return nil
	}))
}
