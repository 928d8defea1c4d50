package tests

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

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

func (a *app) onPool(pool gorm.ConnPool) *gorm.DB {
	db := a.db.WithContext(a.t.Context())
	db.ConnPool, db.Statement.ConnPool = pool, pool
	return db
}

func TestGaplessRefusesATransactionThatOnlyPretends(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.withDockets().create(&Docket{TenantID: 7})
		db := a.onPool(&pretendingPool{a.db.ConnPool})
		for name, number := range docketPaths {
			require.ErrorIs(t, number(a, db, 7), gorm.ErrInvalidTransaction, name)
			require.ErrorIs(t, number(a, db.Begin(), 7), gorm.ErrInvalidTransaction, name)
		}
		a.requireDockets(7, 1)
	})
}

func TestGaplessWorksInAWrappedTransaction(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		db := a.withDockets().onPool(&tracingPool{a.db.ConnPool})
		for name, number := range docketPaths {
			require.NoError(t, number(a, db, 7), name)
			require.ErrorIs(t, db.Transaction(func(tx *gorm.DB) error { return errors.Join(number(a, tx, 7), errRollBack) }), errRollBack)
		}
		a.requireDockets(7, int64(len(docketPaths)))
	})
}

func TestTransactionThatADeadlockEndedTakesNoNumber(t *testing.T) {
	a := serverApp(t).withDockets()
	a.create([]Binder{{ID: 101}, {ID: 102}})
	a.create(&Docket{TenantID: 7})
	txs, errs := []*gorm.DB{a.db.Begin(), a.db.Begin()}, make([]error, 2)
	for i, tx := range txs {
		defer tx.Rollback()
		require.NoError(t, tx.Exec("UPDATE binders SET name = 'mine' WHERE id = ?", 101+i).Error)
	}
	together(t, 2, func(i int) error {
		errs[i] = txs[i].Exec("UPDATE binders SET name = 'also mine' WHERE id = ?", 102-i).Error
		return nil
	})
	victim := txs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]

	for name, number := range docketPaths {
		require.Error(t, number(a, victim, 7), name)
	}
	_, err := a.seq.NextGapless(victim, docketRow(7))
	require.Error(t, err)
	a.requireDockets(7, 1)
}

func TestDeadlockAtTheInsertErasesNoNumberOfARival(t *testing.T) {
	a := serverApp(t).withDockets()
	a.create(&Docket{TenantID: 7})
	rival, tx := a.db.Begin(), a.db.Begin()
	defer rival.Rollback()
	defer tx.Rollback()
	require.NoError(t, rival.Create(append(docketsOf(8, 8, 8, 8, 8, 8), Docket{TenantID: 8, Ref: ptr("contested")})).Error)

	failed := make(chan error, 1)
	go func() { failed <- tx.Create(&Docket{TenantID: 7, Ref: ptr("contested")}).Error }()
	eventually(t, "the INSERT waits", func() bool {
		return a.server.Int(a.pick(perEngine{
			mysql:    "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE db = DATABASE() AND info LIKE 'INSERT INTO _dockets%'",
			postgres: "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
		})) > 0
	})
	require.NoError(t, rival.Create(&Docket{TenantID: 7}).Error)
	require.NoError(t, rival.Commit().Error)
	require.Error(t, <-failed)
	tx.Commit() // as an app does that ignores the error
	a.requireDockets(7, 2)
}

func TestSavepointsAreReleased(t *testing.T) {
	a, link := serverApp(t).withDockets().viaRelay()
	a.create(&Docket{TenantID: 7, Ref: ptr("taken")})
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		for _, number := range docketPaths {
			require.NoError(t, number(a, tx, 7))
			require.Error(t, tx.Create(&Docket{TenantID: 7, Ref: ptr("taken")}).Error)
		}
		if a.onPostgres() {
			var locks int
			require.NoError(t, tx.Raw("SELECT COUNT(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'transactionid'").Scan(&locks).Error)
			require.Equal(t, 1, locks, "each open savepoint holds one more")
		}
		return nil
	}))
	released := link.Requests("RELEASE SAVEPOINT")
	made := link.Requests("SAVEPOINT") - released - link.Requests("ROLLBACK TO SAVEPOINT")
	require.Positive(t, made)
	require.Equal(t, made, released)
	a.requireDockets(7, 1+int64(len(docketPaths)))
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
			onEachEngine(t, func(t *testing.T, a *app) {
				db := a.migrate(&SpareFuse{}, &Fuse{}).db.WithContext(t.Context())
				blown := fuse()
				require.PanicsWithValue(t, "blown", func() { db.Create(blown) })
				require.Zero(t, blown.No)
				pool, err := a.db.DB()
				require.NoError(t, err)
				require.Zero(t, pool.Stats().InUse, "GORM's transaction is still open")

				require.NoError(t, db.Transaction(func(tx *gorm.DB) error {
					require.PanicsWithValue(t, "blown", func() { tx.Create(fuse()) })
					return tx.Create(&Fuse{}).Error
				}))
				var numbers []int64
				require.NoError(t, db.Model(&Fuse{}).Order("no").Pluck("no", &numbers).Error)
				require.Equal(t, span(1, a.row("fuse").Value), numbers)
			})
		})
	}
}

func TestGaplessWorksWithPrepareStmtTwice(t *testing.T) {
	onEachEngine(t, func(t *testing.T, first *app) {
		a := newApp(t, first.withDockets().db.Dialector, &gorm.Config{PrepareStmt: true})
		twice := &gorm.Session{PrepareStmt: true}
		for name, number := range docketPaths {
			require.NoError(t, number(a, a.db.Session(twice), 7), name)
			require.NoError(t, a.db.Session(twice).Transaction(func(tx *gorm.DB) error { return number(a, tx, 7) }), name)
			require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error { return number(a, tx.Session(twice), 7) }), name)
		}
		a.requireDockets(7, 3*int64(len(docketPaths)))
	})
}

func TestGaplessCountsInOneTableWhateverTheSessionSelects(t *testing.T) {
	first := serverApp(t).withDockets()
	first.create(&Docket{TenantID: 7})
	decoy := otherSchema(t, first.server)
	first.exec("CREATE TABLE " + decoy + ".t_sequence AS SELECT * FROM t_sequence")
	home := first.pick(perEngine{mysql: first.server.Name, postgres: "public"})

	for _, a := range []*app{first, appOn(t, first.server)} { // the second has not seen the table yet
		require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
			use := a.pick(perEngine{mysql: "USE ", postgres: "SET LOCAL search_path = "})
			require.NoError(t, tx.Exec(use+decoy).Error)
			defer tx.Exec(use + home)
			return tx.Table(home + ".dockets").Create(docketsOf(7, 8)).Error
		}))
	}
	first.requireDockets(7, 3)
	first.requireDockets(8, 2)
}

func TestGaplessFindsItsRowWhateverTheSessionsCharacterSet(t *testing.T) {
	type Coupon struct {
		ID int64
		No int64 `seq:"reçu,gapless"`
	}
	a := appOn(t, testdb.NewOnly(t, testdb.MySQL, "pgx needs UTF-8")).migrate(&Coupon{})
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Exec("SET NAMES latin1").Error)
		defer tx.Exec("SET NAMES utf8mb4")
		return tx.Create(&Coupon{}).Error
	}))
	require.EqualValues(t, 1, a.row("reçu").Value)
}

func TestGaplessLeavesTheSessionAsItWas(t *testing.T) {
	a := serverApp(t).withDockets()
	a.create(&Docket{TenantID: 7})
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		state := func() (text string) {
			require.NoError(t, tx.Raw(a.pick(perEngine{
				mysql:    "SELECT CONCAT_WS(' ', LAST_INSERT_ID(), @@innodb_lock_wait_timeout, @@lock_wait_timeout)",
				postgres: "SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings",
			})).Scan(&text).Error)
			return text
		}
		require.NoError(t, tx.Create(&Binder{}).Error)
		before := state()
		require.NoError(t, tx.Create(docketsOf(7, 8)).Error)
		require.NoError(t, docketPaths["Assign"](a, tx, 7))
		require.Equal(t, before, state())
		return nil
	}))
}
