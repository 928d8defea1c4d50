package operations

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// voucher has a number for each tenant, whose tag a test may replace.
type voucher struct {
	ID       int64
	TenantID int64
	No       int64 `seq:"voucher,scope=TenantID,gapless"`
}

// vouchers is an app whose vouchers have one kind of counter.
type vouchers struct {
	*apptest.App
	gapless bool
}

// onEachCounter runs test on a gapless counter, and on a cached one whose step is 1.
func onEachCounter(t *testing.T, test func(*testing.T, vouchers)) {
	for kind, tag := range map[string]string{"gapless": "voucher,scope=TenantID,gapless", "cached": "voucher,scope=TenantID"} {
		t.Run(kind, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Define(seqplugin.Sequence{Name: "voucher", Step: 1}).Migrate(&voucher{})
				test(t, vouchers{a, kind == "gapless"})
			}, seqplugin.WithTag(&voucher{}, "No", tag))
		})
	}
}

func (v vouchers) setNext(db *gorm.DB, tenant, next int64) error {
	return v.Seq.SetNext(db, voucher{TenantID: tenant}, "No", next)
}

func (v vouchers) create(db *gorm.DB, tenant int64) int64 {
	created := voucher{TenantID: tenant}
	require.NoError(v.T, db.Create(&created).Error)
	return created.No
}

func (v vouchers) audit(tenant int64) seqplugin.Report {
	return v.AuditOne(v.DB.Where("tenant_id = ?", tenant), &voucher{})
}

// setNextCase is what SetNext does to a counter that starts at 100.
type setNextCase struct {
	name        string
	given, next int64
	refused     bool
	missing     [][2]int64 // of a gapless counter
}

var setNextCases = []setNextCase{
	{name: "unused, higher", next: 8201},
	{name: "unused, lower", next: 10},
	{name: "unused, the same", next: 100},
	{name: "used, higher", given: 2, next: 200, missing: [][2]int64{{102, 199}}},
	{name: "used, the same", given: 2, next: 102},
	{name: "used, just lower", given: 2, next: 101, refused: true},
	{name: "used, below its min", given: 2, next: 10, refused: true},
}

func TestSetNextMovesOrRefuses(t *testing.T) {
	onEachCounter(t, func(t *testing.T, v vouchers) {
		var tenant int64
		for _, c := range setNextCases {
			for _, end := range []string{"no transaction", "commit", "rollback"} {
				tenant++
				t.Run(c.name+", "+end, func(t *testing.T) { c.check(t, v, tenant, end) })
			}
		}
	})
}

func (c setNextCase) check(t *testing.T, v vouchers, tenant int64, end string) {
	require.NoError(t, v.setNext(v.DB, tenant, 100))
	for range c.given {
		v.create(v.DB, tenant)
	}
	db := v.DB
	if end != "no transaction" {
		db = v.DB.Begin()
		defer db.Rollback()
	}
	err := v.setNext(db, tenant, c.next)
	switch end {
	case "commit":
		require.NoError(t, db.Commit().Error, "even after a refusal")
	case "rollback":
		require.NoError(t, db.Rollback().Error)
	}
	if c.refused {
		apptest.RequireError(t, err, seqplugin.ErrRegressed, "voucher.No", "the lowest number that is allowed is 102")
	} else {
		require.NoError(t, err)
	}

	want, missing := c.next, c.missing
	undone := end == "rollback" && (v.gapless || v.Server == nil) // SQLite has only the app's connection
	if c.refused || undone {
		want, missing = 100+c.given, nil
	}
	if !v.gapless {
		missing = nil
	}
	require.Equal(t, fmt.Sprint(want), v.PeekAt(v.DB, voucher{TenantID: tenant}, "No"))
	require.Equal(t, want, v.create(v.DB, tenant))
	report := v.audit(tenant)
	require.Equal(t, missing, report.Missing)
	require.Equal(t, missing == nil, report.OK())
}

func TestSetNextInATransactionThatNumbersTheSameTenant(t *testing.T) {
	onEachCounter(t, func(t *testing.T, v vouchers) {
		require.NoError(t, v.DB.Transaction(func(tx *gorm.DB) error {
			require.EqualValues(t, 1, v.create(tx, 1))
			require.ErrorIs(t, v.setNext(tx, 1, 1), seqplugin.ErrRegressed)
			require.NoError(t, v.setNext(tx, 1, 50))
			require.EqualValues(t, 50, v.create(tx, 1))

			for _, next := range []int64{820, 82} {
				require.NoError(t, v.setNext(tx, 2, next))
				require.Equal(t, fmt.Sprint(next), v.PeekAt(tx, voucher{TenantID: 2}, "No"))
			}
			require.EqualValues(t, 82, v.create(tx, 2))
			return nil
		}))
		require.EqualValues(t, 51, v.create(v.DB, 1))
		require.True(t, v.audit(2).OK())
	})
}

// Each round has a new tenant, so the rivals also race to create its row.
func TestSetNextComesFirstOrSeesTheNumbersOfRacingWriters(t *testing.T) {
	const writers = 3
	onEachCounter(t, func(t *testing.T, v vouchers) {
		for tenant := int64(1); tenant <= 20; tenant++ {
			start := int64(1)
			if tenant%2 == 0 {
				start = 100
				require.NoError(t, v.setNext(v.DB, tenant, start))
			}
			const next = 2
			numbers := make([]int64, writers)
			var setErr error
			apptest.Together(t, writers+1, func(i int) error {
				if i == writers {
					setErr = v.setNext(v.DB, tenant, next)
					return nil
				}
				created := voucher{TenantID: tenant}
				err := v.DB.Create(&created).Error
				numbers[i] = created.No
				return err
			})
			slices.Sort(numbers)
			alreadyNext := start == 1 && numbers[0] == 1 // exactly one writer came first
			if setErr == nil && !alreadyNext {
				start = next
			} else if setErr != nil {
				require.ErrorIs(t, setErr, seqplugin.ErrRegressed)
			}
			require.Equal(t, apptest.Span(start, start+writers-1), numbers, "tenant %d", tenant)
			require.True(t, v.audit(tenant).OK())
		}
	})
}

func TestSetNextWaitsForATenantsFirstRecord(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&voucher{})
	v := vouchers{App: a}
	writer := a.DB.Begin()
	defer writer.Rollback()
	v.create(writer, 1)

	done := make(chan error, 1)
	go func() { done <- v.setNext(a.DB, 1, 50) }()
	apptest.Eventually(t, "SetNext waits", func() bool { return a.Running() > 0 })
	require.NoError(t, errors.Join(writer.Commit().Error, <-done))
	require.EqualValues(t, 50, v.create(a.DB, 1))
	require.Equal(t, [][2]int64{{2, 49}}, v.audit(1).Missing)
}
