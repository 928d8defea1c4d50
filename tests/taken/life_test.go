package taken

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// life is an app of two processes, to which things happen at random.
type life struct {
	*shop
	random    *rand.Rand
	processes [2]*apptest.App
	tag       string
	periods   [2]string // by tenant
	events    []string
}

func TestACountersLifeRepeatsNoNumberAndNeverJams(t *testing.T) {
	onEachShop(t, func(t *testing.T, s *shop) {
		l := &life{shop: s, random: rand.New(rand.NewPCG(29, uint64(len(t.Name()))))}
		defer func() {
			if t.Failed() {
				t.Log(l.events)
			}
		}()
		l.changeTag()
		changes := []func(){l.changeTag, l.changeSettings, l.importNumbers, l.typeANumber, l.deleteRows, l.lowerRows, l.restart}
		for round := range 4 * len(changes) {
			if round%len(changes) == 0 {
				l.random.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
			}
			changes[round%len(changes)]()
			if !s.unique { // Only a unique index shows a running process what others have done.
				l.restart()
			}
			for range 3 {
				l.create()
			}
		}
		var stored []string
		for _, bill := range l.stored() {
			stored = append(stored, fmt.Sprint(bill.TenantID, " ", *bill.No))
		}
		apptest.RequireDistinct(t, stored)
	})
}

func (l *life) note(event ...any) { l.events = append(l.events, fmt.Sprintln(event...)) }

func pick[T any](l *life, choices ...T) T { return choices[l.random.IntN(len(choices))] }

func (l *life) changeTag() {
	l.tag = pick(l, "bill", "bill", "renamed") + ",date=IssuedAt,format={yyyy}{MM}-{seq:4}" +
		pick(l, ",scope=TenantID", ",scope=TenantID+Branch", ",scope=Branch+TenantID") +
		pick(l, "", ",reset=yearly", ",reset=monthly", ",reset=yearly,fiscal=4", ",reset=.Period", ",reset=.Period")
	l.note("deploy", l.tag)
	l.restart()
}

func (l *life) restart() {
	l.note("restart")
	for i, old := range l.processes {
		if old != nil {
			pool, err := old.DB.DB()
			require.NoError(l.T, err)
			require.NoError(l.T, pool.Close())
			require.NoError(l.T, old.Seq.Close())
		}
		l.processes[i] = l.process(l.tag)
	}
}

func (l *life) changeSettings() {
	l.periods = [2]string{pick(l, "", "yearly", "monthly"), pick(l, "", "yearly", "monthly")}
	l.note("periods", l.periods)
}

func (l *life) deleteRows() {
	l.note("delete")
	l.Exec("DELETE FROM t_sequence WHERE name LIKE '%:s=%'")
}

func (l *life) lowerRows() {
	by := 1 + l.random.IntN(4)
	l.note("lower by", by)
	l.Exec("UPDATE t_sequence SET value = value - ? WHERE value >= ?", by, by)
}

func (l *life) newBill() *Bill {
	bill := l.bill()
	bill.TenantID = pick[int64](l, 1, 2)
	bill.Period = l.periods[bill.TenantID-1]
	return bill
}

func (l *life) stored() (bills []Bill) {
	require.NoError(l.T, l.DB.Find(&bills).Error)
	return bills
}

// numbersOf returns those that a tenant's records hold, and 0.
func (l *life) numbersOf(tenant int64) []int {
	numbers := []int{0}
	for _, bill := range l.stored() {
		if bill.TenantID == tenant {
			numbers = append(numbers, l.numberIn(&bill))
		}
	}
	return numbers
}

func (l *life) numberIn(bill *Bill) (n int) {
	_, err := fmt.Sscanf(*bill.No, "202602-%d", &n)
	require.NoError(l.T, err)
	return n
}

// numberedByHand returns a record whose number is a little above those that are stored.
func (l *life) numberedByHand() *Bill {
	bill := l.newBill()
	bill.No = apptest.Ptr(fmt.Sprintf("202602-%04d", slices.Max(l.numbersOf(bill.TenantID))+1+l.random.IntN(3)))
	l.note("by hand", bill.TenantID, *bill.No)
	return bill
}

func (l *life) importNumbers() {
	for range 3 {
		require.NoError(l.T, l.DB.Create(l.numberedByHand()).Error)
	}
}

func (l *life) typeANumber() {
	require.NoError(l.T, pick(l, l.processes[:]...).DB.Clauses(seqplugin.AllowPreset()).Create(l.numberedByHand()).Error)
}

func (l *life) create() {
	process, bill := pick(l, l.processes[:]...), l.newBill()
	row, err := process.Seq.RowNameOf(bill, "No")
	require.NoError(l.T, err)
	before, held := int(process.Counters()[row]), l.numbersOf(bill.TenantID)

	if err := process.DB.Create(bill).Error; err != nil {
		l.note(err)
		require.True(l.T, l.unique, "%v", err)
		require.ErrorIs(l.T, err, seqplugin.ErrRegressed)
		require.NoError(l.T, process.DB.Create(bill).Error, "a second failure in a row")
	}
	l.note("create", row, before, *bill.No)
	if !l.gapless || before == 0 { // A new counter goes on after the highest number.
		return
	}
	for passed := before + 1; passed < l.numberIn(bill); passed++ {
		require.Contains(l.T, held, passed, "a gapless counter passed a free number")
	}
}
