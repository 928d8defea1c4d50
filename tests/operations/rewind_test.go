package operations

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// Slip has a gapless number for each till, and VoidSlip keeps the numbers of voided ones.
type (
	Slip struct {
		ID        int64
		Till      string `gorm:"size:8;uniqueIndex:till_no"`
		No        string `gorm:"size:16;uniqueIndex:till_no" seq:"slip,format=S-{seq:4},scope=Till,gapless"`
		DeletedAt gorm.DeletedAt
	}
	VoidSlip struct {
		ID   int64
		Till string `gorm:"size:8"`
		No   int64  `seq:"slip,scope=Till,gapless,manual"`
	}
)

func addSlips(a *apptest.App, db *gorm.DB, till string, count int) (last string) {
	a.T.Helper()
	for range count {
		slip := Slip{Till: till}
		require.NoError(a.T, db.Create(&slip).Error)
		last = slip.No
	}
	return last
}

func deleteSlips(a *apptest.App, db *gorm.DB, till, from string) {
	a.T.Helper()
	require.NoError(a.T, db.Unscoped().Delete(&Slip{}, "till = ? AND no >= ?", till, from).Error)
}

// rewindSlips rewinds the till "a".
func rewindSlips(a *apptest.App, db *gorm.DB) {
	a.T.Helper()
	require.NoError(a.T, a.Seq.Rewind(db, &Slip{Till: "a"}, "No"))
}

func TestRewindGivesTheNumberOfTheDeletedLastInvoiceAgain(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&models.Invoice{})
		invoices := []models.Invoice{{TenantID: 2}, {TenantID: 2}, {TenantID: 2}, {TenantID: 2}, {TenantID: 1}, {TenantID: 1}, {TenantID: 1}}
		a.Create(&invoices)
		a.Clock.Set(a.Clock.Now().AddDate(1, 0, 0))
		a.Create(&[]models.Invoice{{TenantID: 1}, {TenantID: 1}, {TenantID: 1}, {TenantID: 1}})

		last := invoices[6]
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			return errors.Join(tx.Delete(&last).Error, a.Seq.Rewind(tx, &last, "No"))
		}))
		models.RequireInvoices(a, 1, 2026, 2)
		models.RequireInvoices(a, 1, 2027, 4)
		models.RequireInvoices(a, 2, 2026, 4)
		apptest.RequireAllOK(t, a.Audit(a.DB, &models.Invoice{}))

		a.Clock.Set(a.Clock.Now().AddDate(-1, 0, 0))
		a.Create(&models.Invoice{TenantID: 1})
		models.RequireInvoices(a, 1, 2026, 3)
	})
}

func TestRewindAfterATrialGoesBackToTheStart(t *testing.T) {
	for name, c := range map[string]struct {
		option        string
		before, after int64 // for SetNext, around the trial
		want          string
	}{
		"plain":            {want: "S-0001"},
		"start":            {option: ",start=1001", want: "S-1001"},
		"SetNext":          {before: 500, want: "S-0500"},
		"SetNext and then": {before: 500, after: 7, want: "S-0007"},
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Migrate(&Slip{})
				setNext := func(next int64) {
					if next > 0 {
						require.NoError(t, a.Seq.SetNext(a.DB, &Slip{Till: "a"}, "No", next))
					}
				}
				setNext(c.before)
				addSlips(a, a.DB, "a", 3)
				deleteSlips(a, a.DB, "a", "S")
				rewindSlips(a, a.DB)
				setNext(c.after)
				require.Equal(t, c.want, addSlips(a, a.DB, "a", 1))
				apptest.RequireAllOK(t, a.Audit(a.DB, &Slip{}))
			}, seqplugin.WithTag(&Slip{}, "No", "slip,format=S-{seq:4},scope=Till,gapless"+c.option))
		})
	}
}

func TestRewindStandsOrFallsWithItsTransaction(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{})
		addSlips(a, a.DB, "a", 5)
		replace := func(p *apptest.App, end error) error {
			return p.DB.Transaction(func(tx *gorm.DB) error {
				deleteSlips(p, tx, "a", "S-0003")
				rewindSlips(p, tx)
				require.Equal(t, "S-0003", p.PeekAt(tx, &Slip{Till: "a"}, "No"))
				require.Equal(t, "S-0003", addSlips(p, tx, "a", 1))
				return end
			}, &sql.TxOptions{Isolation: snapshotLevel(a)})
		}
		require.ErrorIs(t, replace(a, errChangedMind), errChangedMind)
		require.Equal(t, "S-0006", addSlips(a, a.DB, "a", 1))

		require.NoError(t, replace(a.AnotherProcess(), nil))
		require.Equal(t, "S-0004", addSlips(a, a.DB, "a", 1))
		apptest.RequireAllOK(t, a.Audit(a.DB, &Slip{}))
	})
}

var errChangedMind = errors.New("changed my mind")

func snapshotLevel(a *apptest.App) sql.IsolationLevel {
	if a.Server == nil {
		return sql.LevelDefault
	}
	return sql.LevelRepeatableRead
}

func TestRewindSeesANumberThatIsNewerThanItsSnapshot(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&Slip{})
	addSlips(a, a.DB, "a", 2)
	err := a.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Find(&[]Slip{}).Error, "this fixes the snapshot")
		addSlips(a, a.DB, "a", 1)
		return a.Seq.Rewind(tx, &Slip{Till: "a"}, "No")
	}, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	if a.OnPostgres() {
		apptest.RequireError(t, err, nil, "could not serialize")
	} else {
		require.NoError(t, err)
	}
	require.EqualValues(t, 3, a.Row(seqplugin.RowName("slip", "a", "")).Value)
}

func TestRewindKeepsVoidedNumbersAndNeverMovesAhead(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{}, &VoidSlip{})
		addSlips(a, a.DB, "a", 5)
		deleteSlips(a, a.DB, "a", "S-0004")
		a.Holding([]VoidSlip{{Till: "a", No: 4}, {Till: "A", No: 5}, {Till: "a", No: 900}})
		rewindSlips(a, a.DB)
		require.Equal(t, "S-0005", addSlips(a, a.DB, "a", 1), "another model holds 4")

		require.NoError(t, a.DB.Delete(&Slip{}, "no = 'S-0005'").Error)
		rewindSlips(a, a.DB.Where("no < 'S-0003'"))
		require.Equal(t, "S-0006", addSlips(a, a.DB, "a", 1), "a soft-deleted record holds 5")
	})
}

func TestRewindFindsRecordsWhoseColumnPadsTheirScope(t *testing.T) {
	type Padded struct {
		ID   int64
		Till []byte `gorm:"type:binary(8)"`
		No   int64  `seq:"padded,scope=Till,gapless"`
	}
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, "BINARY")).Migrate(&Padded{})
	records := []Padded{{Till: []byte("a")}, {Till: []byte("a")}}
	a.Create(&records)
	require.NoError(t, a.DB.Delete(&records[1]).Error)
	require.NoError(t, a.Seq.Rewind(a.DB, &Padded{Till: []byte("a")}, "No"))
	require.Equal(t, "2", a.PeekAt(a.DB, &Padded{Till: []byte("a")}, "No"))
}

func TestRewindBesideRacingWritersLeavesNoGapAndNoRepeat(t *testing.T) {
	type Tally struct { // No index would refuse a repeat.
		ID int64
		No int64 `seq:"tally,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		const rounds = 15
		a.Migrate(&Tally{})
		a.Create(&Tally{})
		if a.Server == nil {
			a.LimitToOneConnection()
		}
		processes := []*apptest.App{a, a, a, a}
		if a.Server != nil {
			processes[2], processes[3] = a.AnotherProcess(), a.AnotherProcess()
		}
		apptest.Repeatedly(t, rounds, func(worker, _ int) error {
			p := processes[worker]
			if err := p.DB.Create(&Tally{}).Error; err != nil || worker%2 == 0 {
				return errors.Join(err, p.Seq.Rewind(p.DB, &Tally{}, "No"))
			}
			return p.DB.Transaction(func(tx *gorm.DB) error {
				var last Tally
				locked := p.Seq.Rewind(tx, &Tally{}, "No")
				found := tx.Clauses(clause.Locking{Strength: "UPDATE"}).Order("no DESC").Take(&last).Error
				return errors.Join(locked, found, tx.Delete(&last).Error, p.Seq.Rewind(tx, &last, "No"))
			})
		})
		var numbers []int64
		require.NoError(t, a.DB.Model(&Tally{}).Order("no").Pluck("no", &numbers).Error)
		require.Equal(t, apptest.Span(1, 2*rounds+1), numbers)
		apptest.RequireAllOK(t, a.Audit(a.DB, &Tally{}))
	})
}

func TestRewindLeavesOtherScopesToTheirWriters(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&Slip{})
	for _, till := range []string{"a", "b", "c"} {
		addSlips(a, a.DB, till, 3)
	}
	a.Hold("UPDATE slips SET no = 'unreadable' WHERE till = 'c' AND no = 'S-0002'")
	a.Exec("UPDATE slips SET no = 'unreadable' WHERE till = 'b' AND no = 'S-0002'")
	rewindSlips(a, a.DB)
}

type slipOfMethod struct {
	ID int64
	No int64 `seq:"of_method,scope=Till,gapless"`
}

func (slipOfMethod) Till() string { return "a" }

func TestRewindRefusesWhatItCannotKnow(t *testing.T) {
	type Undated struct {
		ID int64
		No int64 `seq:"undated,reset=yearly,gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{}, &models.Invoice{}, &slipOfMethod{}, &Undated{})
		a.Create(&slipOfMethod{})
		a.Create(&Undated{})
		addSlips(a, a.DB, "a", 3)
		a.Exec("UPDATE slips SET no = 'old 3' WHERE no = 'S-0003'")
		a.Exec("CREATE VIEW early_slips AS SELECT * FROM slips WHERE no < 'S-0002'")
		before := a.Counters()

		slip := &Slip{Till: "a"}
		apptest.RequireError(t, a.Seq.Rewind(a.DB, &models.Invoice{}, "ID"), seqplugin.ErrInvalidTag, "Invoice.ID", "gapless")
		apptest.RequireError(t, a.Seq.Rewind(a.DB, slip, "No"), seqplugin.ErrInvalidTag, `"old 3"`, "with ID", "was=")
		apptest.RequireError(t, a.Seq.Rewind(a.DB, &slipOfMethod{}, "No"), seqplugin.ErrInvalidTag, "Till", "not stored")
		apptest.RequireError(t, a.Seq.Rewind(a.DB, &Undated{}, "No"), seqplugin.ErrInvalidTag, "period", "date")
		apptest.RequireError(t, a.Seq.Rewind(a.DB.Table("early_slips"), slip, "No"), seqplugin.ErrInvalidSequence, "early_slips", "view")
		apptest.RequireError(t, a.Seq.Rewind(a.DB, &Slip{}, "No"), seqplugin.ErrInvalidTag, "Till")
		apptest.RequireError(t, a.Seq.Rewind(nil, slip, "No"), gorm.ErrInvalidData, "Rewind")
		require.Equal(t, before, a.Counters())
	})
}

func TestRewindRefusesARoleUnderRowSecurity(t *testing.T) {
	owner := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "row-level security")).Migrate(&Slip{})
	addSlips(owner, owner.DB, "a", 2)
	owner.Exec("ALTER TABLE slips ENABLE ROW LEVEL SECURITY; CREATE POLICY early ON slips USING (no < 'S-0002')")
	app := apptest.Via(t, owner.Server, apptest.DSNWithoutDDL(t, owner.Server))
	apptest.RequireError(t, app.Seq.Rewind(app.DB, &Slip{Till: "a"}, "No"), seqplugin.ErrInvalidSequence, "row-level security", "slips")
}

func TestRewindReadsOnlyTheSourceOfANumberAndItsEarlierFormats(t *testing.T) {
	type Ticket struct {
		ID        int64
		No        string `gorm:"size:16" seq:"ticket,format=T-{seq:3},was=OLD{seq:2},gapless"`
		Reference string `gorm:"size:16" seq:".No,format=R{seq:5}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		tickets := make([]Ticket, 3)
		a.Migrate(&Ticket{}).Create(&tickets)
		a.Exec("UPDATE tickets SET no = 'OLD02', reference = 'unreadable' WHERE no = 'T-002'")
		require.NoError(t, a.DB.Delete(&tickets[2]).Error)
		require.NoError(t, a.Seq.Rewind(a.DB, &tickets[2], "Reference"))
		require.Equal(t, "T-003", a.PeekAt(a.DB, &Ticket{}, "No"))
	})
}

func TestRewindLooksForNoTableOfAStructThatWasSavedIntoAnother(t *testing.T) {
	type Invoice struct {
		ID   int64
		Note string
		No   string `gorm:"size:20;uniqueIndex" seq:"invoice,format=I-{seq:5},gapless"`
	}
	type InvoiceForm struct {
		Invoice
		Confirmed bool `gorm:"-"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Invoice{})
		var invoice Invoice
		a.Create(&invoice)
		require.NoError(t, a.Seq.Rewind(a.DB, &invoice, "No"))
		require.NoError(t, a.DB.Table("invoices").Save(&InvoiceForm{Invoice: invoice}).Error)
		require.NoError(t, a.Seq.Rewind(a.DB, &invoice, "No"))
	})
}
