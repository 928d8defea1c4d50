package taken

import (
	"cmp"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// These tests hold what counts as a repeat. A number that repeats nothing must not be passed, or a gap would open.

func TestTheSameStringOfAnotherScopeIsNoRepeat(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := newShop(t, a, true, false).deploy("bill,format=I-{seq:3},scope=Branch")
		for _, branch := range []string{"acme", "ACME", "other"} {
			bill := s.bill()
			bill.Branch = branch
			s.requireGets(bill, "I-001")
		}
	})
}

func TestAnIntegerWithoutAUniqueKeyIsNotChecked(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := newShop(t, a, true, false).deploy("bill,scope=TenantID,reset=yearly,date=IssuedAt")
		s.requireNext("1", "2")
		nextYear := s.bill()
		nextYear.IssuedAt = february.AddDate(1, 0, 0)
		s.requireGets(nextYear, "1")
	})
}

func TestLetterCaseCountsAsTheColumnSays(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := newShop(t, a, true, true).deploy("bill,format=I-{seq:3}")
		s.store("i-001")
		s.requireNext(s.Pick(apptest.PerEngine{MySQL: "I-002", Postgres: "I-001", SQLite: "I-001"}))
	})
}

func TestAPartialKeyCountsOnlyForItsOwnRecords(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		if a.DB.Name() == "mysql" {
			t.Skip("MySQL has no partial keys")
		}
		s := newShop(t, a, true, false)
		s.Exec("CREATE UNIQUE INDEX bill_count ON bills (tenant_id, count) WHERE branch = 'x'")
		s.deploy("bill,scope=TenantID+Branch")
		s.Exec("INSERT INTO bills (id, tenant_id, branch, count) VALUES (101, 7, 'x', 1), (102, 7, 'old', 5)")
		outside := s.bill()
		outside.Branch = "y"
		s.requireGets(outside, "1")
		s.requireNext("2")
	})
}

func TestScopesUnderAKeyOnTheNumberAlonePassEachOthersNumbers(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, gapless := range []bool{true, false} {
			const tag = "bill,format=I-{seq:3},scope=TenantID"
			s := newShop(t, a, gapless, false).deploy(tag)
			s.requireNext("I-001")
			s.Exec("CREATE UNIQUE INDEX bill_no ON bills (no)")
			s.deploy(tag)
			for n := range int64(5) {
				bill := s.bill()
				bill.TenantID = 8 - n%2
				s.requireGets(bill, fmt.Sprintf("I-%03d", n+2))
			}
			other := s.bill()
			other.TenantID = 8
			s.Create([]*Bill{s.bill(), other})
		}
	})
}

func TestScopesThatAKeyLacksPassEachOthersNumbers(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := newShop(t, a, true, true).deploy(scopedTag)
		s.requireNext("I-001")
		s.deploy(scopedTag + "+Branch")
		for i := range 4 {
			bill := s.bill()
			bill.Branch = fmt.Sprint(i % 2)
			s.requireGets(bill, fmt.Sprintf("I-%03d", i+2))
		}
	})
}

func TestAKeyThatCannotBeAskedAboutDoesNotJamAGaplessCounter(t *testing.T) {
	onEachGaplessShop(t, func(t *testing.T, s *shop) {
		s.Exec("ALTER TABLE bills ADD alive int DEFAULT 1")
		s.Exec("CREATE UNIQUE INDEX bill_count ON bills (tenant_id, count, alive)")
		s.deploy("bill,scope=TenantID").requireNext("1")
		s.Exec("INSERT INTO bills (id, tenant_id, count) VALUES (101, 7, 2), (102, 7, 3)")
		for range 2 {
			require.ErrorIs(t, s.DB.Create(s.bill()).Error, seqplugin.ErrRegressed)
		}
		s.requireNext("4")
	})
}

func TestAFullRingIsExhausted(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		const tag = "bill,format=Q{seq:1},cycle"
		s := newShop(t, a, false, true).deploy(tag)
		s.store("Q1", "Q2", "Q4", "Q5", "Q6", "Q7", "Q8", "Q9")
		s.Exec("UPDATE t_sequence SET value = 6")
		s.requireNext("Q3")
		require.ErrorIs(t, s.deploy(tag).DB.Create(s.bill()).Error, seqplugin.ErrExhausted)
	})
}

func TestATenantsSchemaIsNotMistakenForAnothers(t *testing.T) {
	type Memo struct {
		ID     int64
		Tenant string `gorm:"-"`
		No     string `gorm:"size:8;unique" seq:"memo,format=M-{seq:3},scope=Tenant,gapless"`
	}
	a := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "search_path"), seqplugin.WithTable("public.t_sequence"))
	require.NoError(t, a.Seq.Setup(t.Context(), &Memo{}))
	for _, tenant := range []string{"one", "two"} {
		a.Exec("CREATE SCHEMA " + tenant + "; CREATE TABLE " + tenant + ".memos (id bigserial PRIMARY KEY, no text UNIQUE)")
		memo := Memo{Tenant: tenant}
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Exec("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = "+tenant).Error)
			return tx.Create(&memo).Error
		}))
		require.Equal(t, "M-001", memo.No, tenant)
	}
}

func TestAPartialKeyWithAlternativesCountsForThemAll(t *testing.T) {
	onEachGaplessShop(t, func(t *testing.T, s *shop) {
		if s.DB.Name() == "mysql" {
			t.Skip("MySQL has no partial keys")
		}
		s.Exec("CREATE UNIQUE INDEX bill_count ON bills (tenant_id, count) WHERE branch = 'x' OR branch = 'y'")
		s.deploy("bill,scope=TenantID")
		s.Exec("INSERT INTO bills (id, tenant_id, branch, count) VALUES (101, 7, 'y', 1), (102, 7, 'old', 2)")
		s.requireNext("2", "3")
	})
}

// storeUnderAKeyOutsideTheModel takes number 1, and then stores count where the plugin cannot ask for it.
func (s *shop) storeUnderAKeyOutsideTheModel(count int) {
	s.T.Helper()
	s.Exec("ALTER TABLE bills ADD live int DEFAULT 1")
	s.Exec("CREATE UNIQUE INDEX bill_count ON bills (count, live)")
	s.deploy("bill").requireNext("1")
	s.Exec("INSERT INTO bills (id, count) VALUES (100, ?)", count)
}

func TestABatchThatAKeyOutsideTheModelRefusesIsToldHowToGoOn(t *testing.T) {
	onEachGaplessShop(t, func(t *testing.T, s *shop) {
		s.storeUnderAKeyOutsideTheModel(2)
		require.ErrorContains(t, s.DB.Create([]*Bill{s.bill(), s.bill()}).Error, "one at a time")
		require.ErrorIs(t, s.DB.Create(s.bill()).Error, seqplugin.ErrRegressed)
		s.requireNext("3")
	})
}

func TestTheSecondCreateOfATransactionPassesANumberWhoseHolderCannotBeRead(t *testing.T) {
	onEachGaplessShop(t, func(t *testing.T, s *shop) {
		s.storeUnderAKeyOutsideTheModel(3)
		err := seqplugin.ErrRegressed
		for try := 0; try < 3 && errors.Is(err, seqplugin.ErrRegressed); try++ {
			err = s.DB.Transaction(func(tx *gorm.DB) error { return cmp.Or(tx.Create(s.bill()).Error, tx.Create(s.bill()).Error) })
		}
		require.NoError(t, err)
		s.requireNext("5")
	})
}

type Draft struct {
	ID        int64
	No        string `gorm:"size:32"`
	DeletedAt gorm.DeletedAt
}

func TestASoftDeletedRecordKeepsItsNumberOutsideAPartialKey(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		if a.DB.Name() == "mysql" {
			t.Skip("MySQL has no partial keys")
		}
		yearly := a.Restart(t, Draft{}, "draft,format={yyyy}{MM}-{seq:3},reset=yearly,gapless").Migrate(&Draft{})
		yearly.Exec("CREATE UNIQUE INDEX draft_no ON drafts (no) WHERE deleted_at IS NULL")
		drafts := make([]Draft, 3)
		yearly.Create(drafts[:2])
		require.NoError(t, yearly.DB.Delete(&drafts[1]).Error)
		a.Restart(t, Draft{}, "draft,format={yyyy}{MM}-{seq:3},reset=monthly,gapless").Create(&drafts[2])
		require.Equal(t, "202612-003", drafts[2].No)
	})
}

func TestSetupWarnsOfAKeyInWhichEveryLiveRecordHoldsNull(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.AutoMigrate(&Draft{}))
		a.Exec("CREATE UNIQUE INDEX draft_no ON drafts (no, deleted_at)")
		b := a.Restart(t, Draft{}, "draft,format=D-{seq:3},gapless")
		require.NoError(t, b.Seq.Setup(t.Context(), &Draft{}))
		require.Contains(t, fmt.Sprint(b.Warnings.All()), "no unique index")
	})
}
