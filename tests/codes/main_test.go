// Package codes tests numbers that are printed in an alphabet or scrambled, their secret, and Parse.
package codes

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) {
	apptest.Main(m,
		apptest.Job{Name: "Setup", Goroutines: 1, Run: rivalWriter(true)},
		apptest.Job{Name: "no Setup", Goroutines: 1, Run: rivalWriter(false)},
	)
}

const (
	secretText      = "0123456789abcdef"
	otherSecretText = "another secret, and a longer one"

	orderTag       = "order_code,format=ord_{seq:8},alphabet=base32,scramble"
	fingerprintRow = "order_code:scramble=ff1"
)

var (
	secret      = seqplugin.WithSecret([]byte(secretText))
	otherSecret = seqplugin.WithSecret([]byte(otherSecretText))

	// firstCodes are those of 1 and 2 under orderTag and secret, as Bouncy Castle's FF1 gives them.
	firstCodes = []string{"ord_0VFF8HZJ", "ord_D3NXQ0Y8"}
)

type Order struct {
	ID       int64
	TenantID int64  `gorm:"uniqueIndex:tenant_code"`
	Pattern  string `gorm:"size:64"`
	Code     string `gorm:"size:40;uniqueIndex:tenant_code" seq:"order_code,format=ord_{seq:8},alphabet=base32,scramble"`
}

// tagged gives Order's Code another tag.
func tagged(tag string) seqplugin.Option { return seqplugin.WithTag(Order{}, "Code", tag) }

// createOrder returns the code that the order gets.
func createOrder(a *apptest.App, order Order) string {
	a.T.Helper()
	a.Create(&order)
	return order.Code
}

// numberOf returns the number behind a code that is spelled as it is stored.
func numberOf(a *apptest.App, order Order, code string) int64 {
	a.T.Helper()
	number, stored, err := a.Seq.Parse(&order, "Code", code)
	require.NoError(a.T, err)
	require.Equal(a.T, code, stored)
	return number
}

// withoutSetup prepares the app as a migration would, which knows nothing of the secret.
func withoutSetup(a *apptest.App) *apptest.App {
	a.T.Helper()
	require.NoError(a.T, a.DB.AutoMigrate(&Order{}))
	return a.Define(seqplugin.Sequence{Name: "order_code"})
}

// refusedCreate returns the error of a Create, which must leave no code.
func refusedCreate(t *testing.T, db *gorm.DB) error {
	t.Helper()
	order := Order{TenantID: 7}
	err := db.Create(&order).Error
	require.Empty(t, order.Code)
	return err
}
