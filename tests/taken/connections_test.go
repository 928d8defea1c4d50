package taken

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/relay"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

const scopedTag = "bill,format=I-{seq:3},scope=TenantID"

func TestOnlyAFirstUseAsksAndInTwoRoundTripsAtMost(t *testing.T) {
	for _, unique := range []bool{true, false} {
		s := newShop(t, apptest.OnServer(t), true, unique).deploy(scopedTag)
		tenants := func(first, last int64) (bills []*Bill) {
			for _, tenant := range apptest.Span(first, last) {
				bill := s.bill()
				bill.TenantID = tenant
				bills = append(bills, bill)
			}
			return bills
		}
		s.Create(tenants(1, 200))

		link := relay.Start(t, s.Server.Addr)
		dsn := s.Server.DSNVia(link.Addr(), apptest.Unprepared(s.Server))
		a := apptest.Via(t, s.Server, dsn, seqplugin.WithTag(Bill{}, "No", scopedTag+",gapless"))
		roundTrips := func(bills []*Bill) int {
			before := apptest.RoundTrips(link)
			a.Create(bills)
			return apptest.RoundTrips(link) - before
		}
		roundTrips(tenants(1, 1)) // which connects, and describes the tables
		findsItsRow := 0
		if s.Server.Engine == testdb.MySQL {
			findsItsRow = 1
		}
		for _, last := range []int64{2, 200} {
			first, steady := roundTrips(tenants(2, last)), roundTrips(tenants(2, last))
			require.LessOrEqual(t, first, steady+findsItsRow+2)
		}
		link.ForgetRequests()
		roundTrips(tenants(1, 200))
		require.Zero(t, link.Requests("SELECT CASE"), "a steady call reads no record")
	}
}

func TestCreatesForSeparateTenantsDoNotConflictUnderSerializable(t *testing.T) {
	const tenants = 4
	for _, unique := range []bool{true, false} {
		s := newShop(t, apptest.OnServer(t), false, unique).deploy(scopedTag)
		var stored sync.WaitGroup
		stored.Add(tenants)
		apptest.Together(t, tenants, func(i int) error {
			return s.DB.Transaction(func(tx *gorm.DB) error {
				err := tx.Create(&Bill{ID: int64(i + 1), TenantID: int64(i + 1), IssuedAt: february}).Error
				stored.Done()
				stored.Wait() // so that all the transactions overlap
				return err
			}, &sql.TxOptions{Isolation: sql.LevelSerializable})
		})
	}
}

func TestATransactionSeesNumbersThatAreNewerThanItsSnapshot(t *testing.T) {
	s := newShop(t, apptest.OnServer(t), false, false).deploy(scopedTag)
	bill := s.bill()
	require.NoError(t, s.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Find(&[]Bill{}).Error)
		s.store("I-001")
		return tx.Create(bill).Error
	}, &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))
	require.Equal(t, "I-002", *bill.No)
}

func TestARoleThatMayOnlyInsertGetsItsNumbers(t *testing.T) {
	s := newShop(t, apptest.OnServer(t), true, true).deploy(scopedTag)
	dsn, user := apptest.DSNWithoutDDL(t, s.Server), s.Server.Name
	if s.OnPostgres() {
		s.Exec("REVOKE SELECT, UPDATE ON bills FROM " + user)
	} else {
		s.Exec("REVOKE SELECT, UPDATE ON " + s.Server.Name + ".* FROM " + user)
		s.Exec("GRANT SELECT, UPDATE ON t_sequence TO " + user)
	}
	s.App = apptest.Via(t, s.Server, dsn, seqplugin.WithTag(Bill{}, "No", scopedTag+",gapless"))
	s.requireNext("I-001", "I-002")
}

func TestATenantUnderRowSecurityNeedsNoSync(t *testing.T) {
	a := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "row-level security"))
	s := newShop(t, a, true, false).deploy(scopedTag)
	s.store("I-001", "I-002")
	s.Exec("ALTER TABLE bills ENABLE ROW LEVEL SECURITY")
	s.Exec("CREATE POLICY tenants ON bills USING (tenant_id::text = current_setting('app.tenant', true))")
	dsn := apptest.DSNWithoutDDL(t, s.Server)

	for i, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead} {
		s.Exec("UPDATE t_sequence SET value = 0")
		app := apptest.Via(t, s.Server, dsn, seqplugin.WithTag(Bill{}, "No", scopedTag+",gapless"))
		bill := s.bill()
		require.NoError(t, app.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Exec("SELECT set_config('app.tenant', '7', true)").Error)
			return tx.Create(bill).Error
		}, &sql.TxOptions{Isolation: level}))
		require.Equal(t, fmt.Sprintf("I-%03d", 3+i), *bill.No)
	}
}

func TestCallsThatQueueForAConnectionDoNotFailOnImportedKeys(t *testing.T) {
	type Contact struct {
		ID   int64 `gorm:"primaryKey;autoIncrement:false" seq:"contact_id"`
		Name string
	}
	const calls, connections = 64, 4
	a := apptest.OnServer(t).Migrate(&Contact{})
	a.Create(&Contact{})
	var imported []Contact
	for _, id := range apptest.Span(2, 900) {
		imported = append(imported, Contact{ID: id})
	}
	a.Holding(imported)

	pool, err := a.DB.DB()
	require.NoError(t, err)
	pool.SetMaxOpenConns(connections)
	var held []*sql.Conn
	for range connections {
		conn, err := pool.Conn(t.Context())
		require.NoError(t, err)
		held = append(held, conn)
	}
	var failed atomic.Int64
	apptest.Together(t, calls+1, func(i int) (err error) {
		if i == calls {
			apptest.Eventually(t, "all calls have taken a key", func() bool { return pool.Stats().WaitCount >= calls })
			for _, conn := range held {
				err = errors.Join(err, conn.Close())
			}
			return err
		}
		if a.DB.Create(&Contact{}).Error != nil {
			failed.Add(1)
		}
		return nil
	})
	require.LessOrEqual(t, failed.Load(), int64(connections))
}

func TestAQuestionThatFailsIsAskedAgain(t *testing.T) {
	server := testdb.NewOnly(t, testdb.Postgres, "statement_timeout")
	s := newShop(t, apptest.On(t, server), false, false).deploy(scopedTag)
	s.store("I-001", "I-002")
	a := apptest.Via(t, server, server.DSN("statement_timeout=1000"), seqplugin.WithTag(Bill{}, "No", scopedTag))
	db := a.DB.Session(&gorm.Session{SkipDefaultTransaction: true})

	held := s.Hold("LOCK TABLE bills")
	require.Error(t, db.Create(s.bill()).Error)
	require.NoError(t, held.Rollback())
	require.NoError(t, db.Create(s.bill()).Error)
	s.requireNoRepeat()
}

func TestAFirstUseDoesNotReadTheNumbersOfOtherYears(t *testing.T) {
	const tag = "bill,format={seq:5}/{yyyy},reset=yearly,date=IssuedAt"
	s := newShop(t, apptest.OnServer(t), true, true).deploy(tag)
	var old []*Bill
	for n := range 6000 {
		old = append(old, s.typed(fmt.Sprintf("%05d/2025", n+1)))
	}
	require.NoError(t, s.WithoutPlugin().CreateInBatches(old, 1000).Error)

	link := relay.Start(t, s.Server.Addr)
	s.App = apptest.Via(t, s.Server, s.Server.DSNVia(link.Addr(), apptest.Unprepared(s.Server)), seqplugin.WithTag(Bill{}, "No", tag+",gapless"))
	s.requireNext("00001/2026")
	require.Less(t, link.Received(), int64(len(old)*len("00001/2025")))
}

func TestATableThatAnotherPluginRenamesGetsItsNumbers(t *testing.T) {
	type Memo struct {
		ID int64
		No string `gorm:"size:8;unique" seq:"memo,format=M-{seq:3},gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.Define(seqplugin.Sequence{Name: "memo"}).DB.Table("memos_2026").AutoMigrate(&Memo{}))
		a.DB.ClauseBuilders["INSERT"] = func(_ clause.Clause, sql clause.Builder) { _, _ = sql.WriteString("INSERT INTO memos_2026") }

		a.Create(&Memo{})
		require.NoError(t, a.AnotherProcess().DB.Table("memos_2026").Create(&Memo{}).Error)
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return tx.Create(&Memo{}).Error }))
		var stored []string
		require.NoError(t, a.DB.Table("memos_2026").Order("no").Pluck("no", &stored).Error)
		require.Equal(t, []string{"M-001", "M-002", "M-003"}, stored)
	})
}
