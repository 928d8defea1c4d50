// Package taken tests that a counter which is behind its records passes the numbers that they hold.
package taken

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

// Bill gets its tags from each test, as a deploy would give them.
type Bill struct {
	ID       int64 `gorm:"primaryKey;autoIncrement:false"`
	TenantID int64
	Branch   string `gorm:"size:8"`
	IssuedAt time.Time
	Format   string  `gorm:"size:32"`
	Period   string  `gorm:"size:8"`
	No       *string `gorm:"size:32"`
	Count    *int64
}

// shop is the successive processes of an app on one database.
type shop struct {
	*apptest.App
	gapless, unique bool
	lastID          int64
}

// onEachShop runs test for gapless and cached numbers, with and without a unique index, on each engine.
func onEachShop(t *testing.T, test func(*testing.T, *shop)) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, gapless := range []bool{true, false} {
			for _, unique := range []bool{true, false} {
				t.Run(fmt.Sprintf("gapless=%t,unique=%t", gapless, unique), func(t *testing.T) {
					test(t, newShop(t, a, gapless, unique))
				})
			}
		}
	})
}

// newShop empties the app's database, which is quicker than making another.
func newShop(t *testing.T, a *apptest.App, gapless, unique bool) *shop {
	first := *a
	first.T = t
	s := &shop{App: &first, gapless: gapless, unique: unique}
	require.NoError(t, s.DB.Migrator().DropTable(&Bill{}, &seqplugin.Sequence{}))
	require.NoError(t, s.DB.AutoMigrate(&Bill{}))
	if unique {
		s.Exec("CREATE UNIQUE INDEX bill_no ON bills (tenant_id, no)")
		s.Exec("CREATE UNIQUE INDEX bill_count ON bills (tenant_id, count)")
	}
	return s
}

// process returns a new process in which No has the tag, or Count if the tag prints no string.
func (s *shop) process(tag string) *apptest.App {
	s.T.Helper()
	field := "Count"
	if strings.Contains(tag, "format=") || strings.Contains(tag, ",string") {
		field = "No"
	}
	if s.gapless {
		tag += ",gapless"
	} else if !strings.Contains(tag, "step=") {
		tag += ",step=1"
	}
	a := s.AnotherProcess(seqplugin.WithTag(Bill{}, field, tag), seqplugin.WithSecret([]byte("0123456789abcdef")))
	require.NoError(s.T, a.Seq.Setup(s.T.Context(), &Bill{}))
	return a
}

func (s *shop) deploy(tag string) *shop {
	s.T.Helper()
	s.App = s.process(tag)
	return s
}

var february = time.Date(2026, 2, 10, 12, 0, 0, 0, time.UTC)

// bill returns a new record of tenant 7.
func (s *shop) bill() *Bill {
	s.lastID++
	return &Bill{ID: s.lastID, TenantID: 7, Branch: "x", IssuedAt: february}
}

func (b *Bill) number() string {
	if b.No != nil {
		return *b.No
	}
	return fmt.Sprint(*b.Count)
}

// requireNext creates a record for each number that is wanted.
func (s *shop) requireNext(wanted ...string) {
	s.T.Helper()
	for _, want := range wanted {
		s.requireGets(s.bill(), want)
	}
}

func (s *shop) requireGets(bill *Bill, want string) {
	s.T.Helper()
	s.Create(bill)
	require.Equal(s.T, want, bill.number())
}

// store inserts records as another program would.
func (s *shop) store(numbers ...string) {
	s.T.Helper()
	for _, no := range numbers {
		s.Exec("INSERT INTO bills (id, tenant_id, branch, issued_at, no) VALUES (?, 7, 'x', ?, ?)", s.bill().ID, february, no)
	}
}

// typed returns a new record that brings its own number.
func (s *shop) typed(no string) *Bill {
	bill := s.bill()
	bill.No = &no
	return bill
}

// onEachGaplessShop is onEachShop for one kind of shop, which has no index yet.
func onEachGaplessShop(t *testing.T, test func(*testing.T, *shop)) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) { test(t, newShop(t, a, true, false)) })
}

func (s *shop) requireNoRepeat() {
	s.T.Helper()
	var stored []string
	require.NoError(s.T, s.DB.Model(&Bill{}).Pluck("no", &stored).Error)
	apptest.RequireDistinct(s.T, stored)
}
