package tests

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

func (a *app) peekAt(db *gorm.DB, record any, field string) string {
	a.t.Helper()
	next, err := a.seq.Peek(db, record, field)
	require.NoError(a.t, err)
	return next
}

func TestPeekTellsTheNextNumberAndTakesNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding(oldInvoices(1, 2026, 41)).migrate(&OldInvoice{})
		before, numbered := a.counters(), OldInvoice{TenantID: 1, No: "INV-2020-00007"}

		require.Equal(t, "INV-2026-00042", a.peekAt(a.db, &numbered, "No"))
		require.Equal(t, "INV-2026-00042", a.peekAt(a.db.Where("1 = 0"), numbered, "no"), "a value and a column name serve too")
		require.Equal(t, "INV-2026-00001", a.peekAt(a.db, &OldInvoice{TenantID: 2}, "No"))
		require.Equal(t, "INV-2020-00007", numbered.No)
		require.Equal(t, before, a.counters())
		require.Equal(t, "INV-2026-00042", a.createOldInvoice(1))
	})
}

func TestPeekForecastsACachedCounter(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "seq1", Min: 100}).migrate(&Order{})
		require.Equal(t, "100", a.peekAt(a.db, &Order{}, "ID"))
		require.EqualValues(t, 100, a.next("seq1"))
		require.Equal(t, "101", a.peekAt(a.db, &Order{}, "ID"), "from this process's block")
		require.Equal(t, "2026122500100000101", a.peekAt(a.db, &Order{}, "No"))
		require.EqualValues(t, 101, a.next("seq1"))
	})
}

func TestPeekAtAPertableKeyWithNoRow(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.holding([]Member{{ID: 40}})
		require.Equal(t, "41", a.peekAt(a.db, &Member{}, "ID"))
		require.False(t, a.db.Migrator().HasTable(&seqplugin.Sequence{}))
	})
}

func TestPeekAtTheEndOfARange(t *testing.T) {
	type Token struct {
		Wraps int `seq:"wraps"`
		Ends  int `seq:"ends,nocycle"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "wraps", Value: 9, Min: 3, Max: 9}, seqplugin.Sequence{Name: "ends", Value: 9, Max: 9})
		require.Equal(t, "3", a.peekAt(a.db, &Token{}, "Wraps"))
		_, err := a.seq.Peek(a.db, &Token{}, "Ends")
		requireError(t, err, seqplugin.ErrExhausted, `"ends"`)
	})
}

func TestPeekSeesItsOwnTransactionAndWaitsForNoOther(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		other := a.migrate(&OldInvoice{}).anotherProcess(seqplugin.WithTimeout(5 * time.Second))
		a.limitToOneConnection()
		require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Create(&OldInvoice{TenantID: 1}).Error)
			require.Equal(t, "INV-2026-00002", a.peekAt(tx, &OldInvoice{TenantID: 1}, "No"))
			require.Equal(t, "INV-2026-00001", other.peekAt(other.db, &OldInvoice{TenantID: 1}, "No"))
			return nil
		}))
	})
}

func TestPeekTakesNoLock(t *testing.T) {
	a := serverApp(t).migrate(&OldInvoice{})
	a.createOldInvoice(1)
	require.NoError(t, a.db.Transaction(func(tx *gorm.DB) error {
		require.Equal(t, "INV-2026-00002", a.peekAt(tx, &OldInvoice{TenantID: 1}, "No"))
		require.Equal(t, "INV-2026-00002", a.createOldInvoice(1))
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
	onEachEngine(t, func(t *testing.T, a *app) {
		for _, c := range []struct {
			record     any
			field, row string
		}{
			{&Order{}, "ID", "seq1"},
			{Member{}, "ID", "members.id"},
			{&OldInvoice{TenantID: 7}, "No", "inv:s=7:p=2026"},
			{&Slip{TenantID: 7, Branch: "BLR", IssuedAt: christmas.AddDate(-1, 0, 0)}, "N", "slip:s=7+%42%4c%52:p=202512"},
		} {
			row, err := a.seq.RowNameOf(c.record, c.field)
			require.NoError(t, err)
			require.Equal(t, c.row, row)
		}
		require.NoError(t, a.migrate(&OldInvoice{}).seq.Advance(t.Context(), "inv:s=7:p=2026", 417))
		require.Equal(t, "INV-2026-00418", a.createOldInvoice(7))
	})
}

func TestPeekAndRowNameOfRefuseBadArguments(t *testing.T) {
	a := sqliteApp(t).migrate(&OldInvoice{})
	for _, c := range []struct {
		record      any
		field, word string
		kind        error
	}{
		{nil, "No", "GORM model", gorm.ErrInvalidData},
		{(*OldInvoice)(nil), "No", "nil", gorm.ErrInvalidData},
		{[]OldInvoice{{TenantID: 1}}, "No", "OldInvoice", gorm.ErrInvalidData},
		{&OldInvoice{TenantID: 1}, "Number", "Number", seqplugin.ErrInvalidTag},
		{&OldInvoice{TenantID: 1}, "TenantID", "TenantID", seqplugin.ErrInvalidTag},
		{&OldInvoice{}, "No", "TenantID", seqplugin.ErrInvalidTag},
	} {
		_, peekErr := a.seq.Peek(a.db, c.record, c.field)
		_, nameErr := a.seq.RowNameOf(c.record, c.field)
		requireError(t, peekErr, c.kind, c.word)
		requireError(t, nameErr, c.kind, c.word)
	}
	_, err := a.seq.Peek(a.db, &Order{}, "ID")
	requireError(t, err, seqplugin.ErrNotFound, `"seq1"`)
	require.Equal(t, map[string]int64{"inv": 0}, a.counters())
}
