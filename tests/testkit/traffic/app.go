// Package traffic keeps several apps taking numbers while a test does things to
// their servers, and records what each of them got.
package traffic

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
)

// An App has pools and a plugin of its own, so it stands for one process.
type App struct {
	DB  *gorm.DB
	Seq *seqplugin.Plugin
}

// Open returns an app that is closed when the test ends.
func Open(t testing.TB, dialector gorm.Dialector, opts ...seqplugin.Option) *App {
	t.Helper()
	db, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
	require.NoError(t, err)
	pool, err := db.DB()
	require.NoError(t, err)
	pool.SetMaxIdleConns(callers)
	a := &App{DB: db, Seq: seqplugin.New(opts...)}
	t.Cleanup(func() {
		require.NoError(t, a.Seq.Close())
		pool.Close() // fails on a connection to a server that was killed
	})
	require.NoError(t, db.Use(a.Seq))
	return a
}

// Next is the job of drawing from one row.
func (a *App) Next(name string) Job {
	return func(ctx context.Context) (int64, error) { return a.Seq.Next(ctx, name) }
}

// An Invoice has a gapless number. No unique index guards it, so that a repeat
// would be stored and seen.
type Invoice struct {
	ID int64  `gorm:"primaryKey;autoIncrement:false" seq:"invoice_id"`
	No string `gorm:"size:32" seq:"invoice_no,format={seq:8},gapless"`
}

// Number returns the invoice's gapless number.
func (i Invoice) Number() (int64, error) { return strconv.ParseInt(i.No, 10, 64) }

// CreateInvoice is the job of storing an Invoice.
func (a *App) CreateInvoice(ctx context.Context) (int64, error) {
	var invoice Invoice
	if err := a.DB.WithContext(ctx).Create(&invoice).Error; err != nil {
		return 0, err
	}
	return invoice.Number()
}

// RequireInvoices fails the test unless the stored invoices are numbered exactly
// 1 to n, where n is their row's value, and the confirmed numbers are among them.
func (a *App) RequireInvoices(t testing.TB, confirmed []int64) {
	t.Helper()
	var invoices []Invoice
	require.NoError(t, a.DB.Order("no").Find(&invoices).Error)
	for i, invoice := range invoices {
		number, err := invoice.Number()
		require.NoError(t, err)
		require.EqualValues(t, i+1, number, "a gap or a repeat")
	}
	var row seqplugin.Sequence
	require.NoError(t, a.DB.Take(&row, "name = ?", "invoice_no").Error)
	require.EqualValues(t, len(invoices), row.Value, "the row and the invoices disagree")
	require.Zero(t, Repeats(confirmed), "numbers that were confirmed twice")
	for _, number := range confirmed {
		require.LessOrEqual(t, number, row.Value, "a confirmed invoice is not stored")
	}
}
