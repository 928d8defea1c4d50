package followers

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestColumnsAgreeAfterEveryKindOfCreate(t *testing.T) {
	for name, tag := range map[string]string{"gapless": counterTag + ",gapless", "cached": counterTag} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *apptest.App) {
				first := invoice("a")
				require.Equal(t, "RF32202600001", a.PeekAt(a.DB, &first, "Reference"))
				a.Create(&first)
				requireColumns(a, columns{1, "INV-2026-00001", "RF32202600001"}, first)

				batch := invoices("b", "other tenant", "c", "d")
				batch[1].TenantID = 8
				require.NoError(t, a.DB.CreateInBatches(&batch, 3).Error)
				requireNumbers(a, batch, 2, 1, 3, 4)

				entries := map[string]any{"TenantID": 7, "Order": "e", "IssuedAt": first.IssuedAt}
				require.NoError(t, a.DB.Model(&Invoice{}).Create(entries).Error)
				requireColumns(a, printed(5), Invoice{
					Order: "e", Counter: entries["counter"].(int64), No: entries["no"].(string), Reference: entries["reference"].(string),
				})

				customer := Customer{Invoices: invoices("f", "g")}
				a.Create(&customer)
				requireNumbers(a, customer.Invoices, 6, 7)

				selected := invoice("h")
				require.NoError(t, a.DB.Select("Order").Create(&selected).Error)
				requireColumns(a, printed(8), selected)

				number, stored, err := a.Seq.Parse(&first, "Reference", "rf32 2026 0000 1")
				require.NoError(t, err)
				require.Equal(t, columns{Counter: 1, Reference: first.Reference}, columns{Counter: number, Reference: stored})
				apptest.RequireAllOK(t, a.Audit(a.DB, &Invoice{}))
				require.Empty(t, a.Warnings.All(), "the index on No protects Counter")
			}, tagged("Counter", tag))
		})
	}
}

func TestFailedCreateClearsFollowersAndItsRetryAgrees(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		create(a, "a")
		batch := invoices("b", "a")
		require.Error(t, a.DB.Create(&batch).Error)
		require.Zero(t, batch[0].columns())
		require.Zero(t, batch[1].columns())

		create(a, "between")
		batch[1].Order = "c"
		a.Create(&batch)
		requireNumbers(a, batch, 3, 4)

		imported := invoice("a")
		imported.Counter = 40
		require.Error(t, a.DB.Clauses(seqplugin.AllowPreset()).Create(&imported).Error)
		require.Equal(t, columns{Counter: 40}, imported.columns())
	})
}

func TestRetryAfterALostCommitRenumbersAllColumns(t *testing.T) {
	direct := apptest.OnServer(t).Migrate(&Customer{}, &Invoice{})
	a, link := direct.ViaRelay()
	create(a, "a")
	record := invoice("b")
	link.LoseReplies(1, "COMMIT")
	require.Error(t, a.DB.Create(&record).Error)
	requireColumns(direct, printed(2), record)

	// As if the commit had failed, and another writer had then got the number.
	direct.Exec("UPDATE invoices SET id = 100, order_key = 'rival' WHERE order_key = 'b'")
	a.Create(&record)
	requireColumns(direct, printed(3), record)
}

func TestImportOfTheSourceAloneFillsItsFollowers(t *testing.T) {
	for name, tag := range map[string]string{"automatic": counterTag + ",gapless", "manual": counterTag + ",gapless,manual"} {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, a *apptest.App) {
				batch := invoices("a", "b")
				batch[0].Counter, batch[1].Counter, batch[1].No = 40, 41, "old 41"
				require.ErrorIs(t, a.DB.Create(&batch).Error, gorm.ErrInvalidData)
				require.NoError(t, a.DB.Clauses(seqplugin.AllowPreset()).Create(&batch).Error)
				requireColumns(a, printed(40), batch[0])
				requireColumns(a, columns{41, "old 41", printed(41).Reference}, batch[1])

				next := create(a, "c")
				require.NoError(t, a.Seq.Assign(a.DB, &next))
				requireNumbers(a, next, 42)
			}, tagged("Counter", tag))
		})
	}
}

func TestAssignFillsASourceWithItsFollowers(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		drafts := create(a, "a", "b", "c", "d", "e")
		requireColumns(a, columns{}, drafts[0])
		stale := drafts[0]

		require.NoError(t, a.Seq.Assign(a.DB, &drafts[0]))
		require.NoError(t, a.Seq.Assign(a.DB, &drafts[1], "Counter"))
		require.NoError(t, a.Seq.Assign(a.DB, &drafts[2], "No"))
		a.Exec("UPDATE invoices SET no = NULL, reference = '' WHERE order_key = 'b'")
		require.NoError(t, a.Seq.Assign(a.DB, drafts))
		requireNumbers(a, drafts, 1, 2, 3, 4, 5)

		stale.Note = "saved from a form that was opened earlier"
		require.NoError(t, a.DB.Save(&stale).Error)
		requireNumbers(a, drafts[:1], 1)
	}, manual)
}

func TestCounterPassesAStringThatAUserTyped(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		first := create(a, "a")[0]
		typed := invoice("b")
		typed.No = printed(3).No
		a.Create(&typed)
		requireColumns(a, columns{2, printed(3).No, printed(2).Reference}, typed)
		require.Equal(t, "4", a.PeekAt(a.DB, &first, "Counter"))
		requireNumbers(a, create(a, "c"), 4)

		// This process cannot know of an edit, so it meets the index once.
		require.NoError(t, a.DB.Model(&first).Update("No", printed(5).No).Error)
		next := invoice("d")
		require.ErrorIs(t, a.DB.Create(&next).Error, seqplugin.ErrRegressed)
		a.Create(&next)
		requireColumns(a, printed(6), next)

		require.NoError(t, a.DB.Model(&first).Update("No", printed(8).No).Error)
		requireNumbers(a, create(a.AnotherProcess(), "e", "f"), 7, 9)
	})
}

func TestRewindGoesByTheSource(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		batch := create(a, "a", "b", "c")
		a.Exec("UPDATE invoices SET no = 'typed over' WHERE order_key = 'b'")
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			return errors.Join(tx.Delete(&batch[2]).Error, a.Seq.Rewind(tx, &batch[2], "No"))
		}))
		requireNumbers(a, create(a, "d"), 3)
	})
}

func TestAuditIsCleanAfterAChangeOfPrefixAndWidth(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		create(a, "a", "b")
		b := a.AnotherProcess(tagged("No", ".Counter,format=R{yy}/{seq:3}")).Migrate(&Invoice{})
		require.Equal(t, "R26/003", create(b, "c")[0].No)
		report := b.AuditOne(b.DB, &Invoice{})
		require.True(t, report.OK(), "%+v", report)
		require.EqualValues(t, 3, report.Count)
	})
}

func TestConcurrentWritersKeepTheColumnsTogether(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *apptest.App) {
		apptest.Together(t, 8, func(i int) error {
			batch := invoices(fmt.Sprint("a", i), fmt.Sprint("b", i))
			return a.DB.Create(&batch).Error
		})
		var all []Invoice
		require.NoError(t, a.DB.Order("counter").Find(&all).Error)
		requireNumbers(a, all, apptest.Span(1, 16)...)
	})
}

type Ticket struct {
	ID      int64
	Desk    string `gorm:"size:2"`
	Counter int64  `seq:"queue,scope=Desk,reset=daily,gapless"`
	Call    string `gorm:"size:8" seq:".Counter,format={scope}{seq:3},cycle"`
}

func TestDailyQueueNumberStartsAgain(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Ticket{})
		for day := range 2 {
			a.Clock.Set(apptest.Christmas.AddDate(0, 0, day))
			tickets := []Ticket{{Desk: "A"}, {Desk: "B"}, {Desk: "A"}}
			a.Create(&tickets)
			require.Equal(t, []string{"A001", "B001", "A002"}, []string{tickets[0].Call, tickets[1].Call, tickets[2].Call})
		}
		// Nothing tells on which day an imported number was counted.
		require.ErrorIs(t, a.DB.Clauses(seqplugin.AllowPreset()).Create(&Ticket{Desk: "A", Counter: 9}).Error, seqplugin.ErrInvalidTag)
	})
}

type Receipt struct {
	ID     int64
	Number int64  `seq:".No"`
	Short  string `gorm:"size:20" seq:".Number,format={yy}/{seq}"`
	No     string `gorm:"size:20" seq:"receipt,format=R{code}-{yyyy}-{seq:4},reset=yearly"`
}

func TestStringIsASourceAlsoThroughAChain(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "receipt", Code: "X"}).Migrate(&Receipt{})
		batch := []Receipt{{}, {No: "RX-2024-0031"}, {No: "handwritten"}}
		a.Create(&batch)
		want := []Receipt{{1, 1, "26/1", "RX-2026-0001"}, {2, 31, "24/31", "RX-2024-0031"}, {3, 0, "", "handwritten"}}
		require.Equal(t, want, batch)
		require.NoError(t, a.DB.Order("id").Find(&batch).Error)
		require.Equal(t, want, batch)
	})
}

// Account prints its key, which is filled before the hooks.
type Account struct {
	ID       int64  `gorm:"autoIncrement:false" seq:"id,pertable"`
	Code     string `gorm:"size:20;default:null;uniqueIndex" seq:".ID,format=A-{seq:5}"`
	OpenedAt time.Time

	hook func(*Account) error
}

func (a *Account) BeforeCreate(*gorm.DB) error {
	if a.hook == nil {
		return nil
	}
	return a.hook(a)
}

func TestFollowerOfAKeyGoesByWhatTheHooksLeave(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Account{}).Exec("INSERT INTO accounts (id, code) VALUES (-1, 'A-00001')")
		seen := Account{OpenedAt: apptest.Christmas, hook: func(account *Account) error {
			if account.ID == 0 || account.Code == "" {
				return errors.New("the hook sees no number")
			}
			return nil
		}}
		a.Create(&seen)
		require.Equal(t, []any{int64(2), "A-00002"}, []any{seen.ID, seen.Code})

		replaced := Account{OpenedAt: apptest.Christmas, hook: func(account *Account) error {
			account.ID = 500
			return nil
		}}
		a.Create(&replaced)
		require.Equal(t, "A-00500", replaced.Code)
	})
}

func TestCodeWithADateIsAddedToKeysThatExist(t *testing.T) {
	withSecret := func(secret string) []seqplugin.Option {
		return []seqplugin.Option{
			seqplugin.WithTag(Account{}, "Code", ".ID,format={yy}-{seq:8},date=OpenedAt,alphabet=base20,scramble"),
			seqplugin.WithSecret([]byte(secret)),
		}
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		opened := time.Date(2019, 6, 15, 0, 0, 0, 0, time.UTC)
		old := Account{OpenedAt: opened}
		a.Migrate(&Account{}).Create(&old)

		b := a.AnotherProcess(withSecret("0123456789abcdef")...).Migrate(&Account{})
		require.NoError(t, b.Seq.Assign(b.DB, &old))
		added := Account{OpenedAt: opened}
		b.Create(&added)
		for _, account := range []Account{old, added} {
			require.Regexp(t, `^19-\w{8}$`, account.Code)
			number, _, err := b.Seq.Parse(&Account{}, "Code", account.Code)
			require.NoError(t, err)
			require.Equal(t, account.ID, number)
		}
		other := a.AnotherProcess(withSecret("another secret, and a longer one")...)
		apptest.RequireError(t, other.DB.Create(&Account{OpenedAt: opened}).Error, seqplugin.ErrInvalidSequence, "another secret")
	}, seqplugin.WithTag(Account{}, "Code", "-"))
}

func TestTagThatCannotFollowIsRefusedWithItsFix(t *testing.T) {
	a := apptest.OnServer(t)
	for fix, opts := range map[string][]seqplugin.Option{
		".Note names no tagged field":       {tagged("No", ".Note,format={yyyy}{seq}")},
		".Missing names no tagged field":    {tagged("No", ".Missing,format={yyyy}{seq}")},
		"from .No on name each other":       {tagged("No", ".No,format={yyyy}{seq}")},
		"give one of them a sequence":       {tagged("Counter", ".Reference")},
		"print {yyyy}, or add cycle":        {tagged("No", ".Counter,format=INV-{seq}")},
		"move date, zone and fiscal":        {tagged("No", ".Counter,format={yyyy}{seq},zone=UTC")},
		"wraps, so this string would":       {tagged("Counter", "invoice,cycle")},
		"prints {scope}, but there is none": {tagged("Counter", "invoice"), tagged("No", ".Counter,format={scope}-{seq}")},
		"number that scramble would hide":   {tagged("Reference", "r,format=R{seq}"), tagged("No", ".Reference,format={seq:8},scramble")},
	} {
		record := invoice("a")
		apptest.RequireError(t, a.AnotherProcess(opts...).DB.Create(&record).Error, seqplugin.ErrInvalidTag, fix)
	}
}
