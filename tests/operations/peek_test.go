package operations

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

func TestPeekTellsTheNextNumberAndTakesNothing(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(models.OldInvoices(1, 2026, 41)).Migrate(&models.OldInvoice{})
		before, numbered := a.Counters(), models.OldInvoice{TenantID: 1, No: "INV-2020-00007"}

		require.Equal(t, "INV-2026-00042", a.PeekAt(a.DB, &numbered, "No"))
		require.Equal(t, "INV-2026-00042", a.PeekAt(a.DB.Where("1 = 0"), numbered, "no"), "a value and a column name serve too")
		require.Equal(t, "INV-2026-00001", a.PeekAt(a.DB, &models.OldInvoice{TenantID: 2}, "No"))
		require.Equal(t, "INV-2020-00007", numbered.No)
		require.Equal(t, before, a.Counters())
		require.Equal(t, "INV-2026-00042", models.CreateOldInvoice(a, 1))
	})
}

func TestPeekForecastsACachedCounter(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "seq1", Code: "00000", Min: 100}).Migrate(&models.Order{})
		require.Equal(t, "100", a.PeekAt(a.DB, &models.Order{}, "ID"))
		require.EqualValues(t, 100, a.Next("seq1"))
		require.Equal(t, "101", a.PeekAt(a.DB, &models.Order{}, "ID"), "from this process's block")
		require.Equal(t, "2026122500100000101", a.PeekAt(a.DB, &models.Order{}, "No"))
		require.EqualValues(t, 101, a.Next("seq1"))
	})
}

func TestPeekAtAPertableKeyWithNoRow(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding([]models.Member{{ID: 40}})
		require.Equal(t, "41", a.PeekAt(a.DB, &models.Member{}, "ID"))
		require.False(t, a.DB.Migrator().HasTable(&seqplugin.Sequence{}))
	})
}

func TestPeekAtTheEndOfARange(t *testing.T) {
	type Token struct {
		Wraps int `seq:"wraps"`
		Ends  int `seq:"ends,nocycle"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "wraps", Value: 9, Min: 3, Max: 9}, seqplugin.Sequence{Name: "ends", Value: 9, Max: 9})
		require.Equal(t, "3", a.PeekAt(a.DB, &Token{}, "Wraps"))
		_, err := a.Seq.Peek(a.DB, &Token{}, "Ends")
		apptest.RequireError(t, err, seqplugin.ErrExhausted, `"ends"`)
	})
}

func TestPeekSeesItsOwnTransactionAndWaitsForNoOther(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		other := a.Migrate(&models.OldInvoice{}).AnotherProcess(seqplugin.WithTimeout(5 * time.Second))
		a.LimitToOneConnection()
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Create(&models.OldInvoice{TenantID: 1}).Error)
			require.Equal(t, "INV-2026-00002", a.PeekAt(tx, &models.OldInvoice{TenantID: 1}, "No"))
			require.Equal(t, "INV-2026-00001", other.PeekAt(other.DB, &models.OldInvoice{TenantID: 1}, "No"))
			return nil
		}))
	})
}

func TestPeekTakesNoLock(t *testing.T) {
	a := apptest.OnServer(t).Migrate(&models.OldInvoice{})
	models.CreateOldInvoice(a, 1)
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.Equal(t, "INV-2026-00002", a.PeekAt(tx, &models.OldInvoice{TenantID: 1}, "No"))
		require.Equal(t, "INV-2026-00002", models.CreateOldInvoice(a, 1))
		return nil
	}))
}

func TestRowNameOfNamesTheRowForAdvance(t *testing.T) {
	type Slip struct {
		TenantID int64
		Branch   string
		IssuedAt time.Time
		N        int `seq:"slip,scope=TenantID+Branch,reset=monthly,date=IssuedAt"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, c := range []struct {
			record     any
			field, row string
		}{
			{&models.Order{}, "ID", "seq1"},
			{models.Member{}, "ID", "members.id"},
			{&models.OldInvoice{TenantID: 7}, "No", "inv:s=7:p=2026"},
			{&Slip{TenantID: 7, Branch: "BLR", IssuedAt: apptest.Christmas.AddDate(-1, 0, 0)}, "N", "slip:s=7+%42%4c%52:p=202512"},
		} {
			row, err := a.Seq.RowNameOf(c.record, c.field)
			require.NoError(t, err)
			require.Equal(t, c.row, row)
		}
		require.NoError(t, a.Migrate(&models.OldInvoice{}).Seq.Advance(t.Context(), "inv:s=7:p=2026", 417))
		require.Equal(t, "INV-2026-00418", models.CreateOldInvoice(a, 7))
	})
}

func TestPeekAndRowNameOfRefuseBadArguments(t *testing.T) {
	a := apptest.OnSQLite(t).Migrate(&models.OldInvoice{})
	for _, c := range []struct {
		record      any
		field, word string
		kind        error
	}{
		{nil, "No", "GORM model", gorm.ErrInvalidData},
		{(*models.OldInvoice)(nil), "No", "nil", gorm.ErrInvalidData},
		{[]models.OldInvoice{{TenantID: 1}}, "No", "OldInvoice", gorm.ErrInvalidData},
		{&models.OldInvoice{TenantID: 1}, "Number", "Number", seqplugin.ErrInvalidTag},
		{&models.OldInvoice{TenantID: 1}, "TenantID", "TenantID", seqplugin.ErrInvalidTag},
		{&models.OldInvoice{}, "No", "TenantID", seqplugin.ErrInvalidTag},
	} {
		_, peekErr := a.Seq.Peek(a.DB, c.record, c.field)
		_, nameErr := a.Seq.RowNameOf(c.record, c.field)
		apptest.RequireError(t, peekErr, c.kind, c.word)
		apptest.RequireError(t, nameErr, c.kind, c.word)
	}
	_, err := a.Seq.Peek(a.DB, &models.Order{}, "ID")
	apptest.RequireError(t, err, seqplugin.ErrNotFound, `"seq1"`)
	require.Equal(t, map[string]int64{"inv": 0}, a.Counters())
}

func TestPeekReadsAMapAsARecordOfTheModel(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Holding(models.OldInvoices(7, 2026, 41)).Migrate(&models.OldInvoice{})
		entries := apptest.Entries{"tenant_id": 7}
		require.Equal(t, "INV-2026-00042", a.PeekAt(a.DB.Model(&models.OldInvoice{}), entries, "No"))
		require.Equal(t, apptest.Entries{"tenant_id": 7}, entries)
		apptest.RequireError(t, apptest.ErrorOf(a.Seq.Peek(a.DB, entries, "No")), gorm.ErrInvalidData)
	})
}

func TestUnreadableNumberNamesACounterOnlyByItsRecordsDate(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		typed := &models.OldInvoice{TenantID: 7, No: "2019/17"}
		a.Migrate(typed)
		apptest.RequireError(t, apptest.ErrorOf(a.Seq.RowNameOf(typed, "No")), seqplugin.ErrInvalidTag, `"2019/17"`, "period")
		apptest.RequireError(t, a.Seq.SetNext(a.DB, typed, "No", 50), seqplugin.ErrInvalidTag, `"2019/17"`, "period")
		require.Equal(t, map[string]int64{"inv": 0}, a.Counters())

		row, err := a.Seq.RowNameOf(&models.DatedInvoice{TenantID: 7, No: typed.No, IssuedAt: apptest.Christmas.AddDate(-7, 0, 0)}, "No")
		require.NoError(t, err)
		require.Equal(t, "invoice:s=7:p=2019", row)
	})
}
