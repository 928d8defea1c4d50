package manual

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// countedByHand is an invoice that an app numbers without the library.
type countedByHand struct {
	ID int64
	No int64 `gorm:"uniqueIndex"`
}

func (i *countedByHand) BeforeCreate(tx *gorm.DB) error {
	return tx.Model(&countedByHand{}).Select("COALESCE(MAX(no), 0) + 1").Scan(&i.No).Error
}

type countedByTag struct {
	ID int64
	No int64 `gorm:"uniqueIndex" seq:"invoice,gapless"`
}

// The README quotes the figure that this test logs.
func TestHookWithMaxPlusOneFailsConcurrentInvoicesAndATagDoesNot(t *testing.T) {
	const invoices, connections = 30, 10
	a := apptest.OnServer(t).Migrate(&countedByHand{}, &countedByTag{})
	a.DB.TranslateError = true
	pool, err := a.DB.DB()
	require.NoError(t, err)
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)

	duplicatesAmong := func(newInvoice func() any) int64 {
		var duplicates atomic.Int64
		apptest.Together(t, invoices, func(int) error {
			err := a.DB.Create(newInvoice()).Error
			if errors.Is(err, gorm.ErrDuplicatedKey) {
				duplicates.Add(1)
				return nil
			}
			return err
		})
		return duplicates.Load()
	}

	require.Zero(t, duplicatesAmong(func() any { return &countedByTag{} }))
	var numbers []int64
	require.NoError(t, a.DB.Model(&countedByTag{}).Order("no").Pluck("no", &numbers).Error)
	require.Equal(t, apptest.Span(1, invoices), numbers)

	failed := duplicatesAmong(func() any { return &countedByHand{} })
	t.Logf("the hook failed %d of %d invoices", failed, invoices)
	require.Positive(t, failed)
}
