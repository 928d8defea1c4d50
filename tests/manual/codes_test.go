package manual

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// From docs/codes.md:

type Order struct {
	ID   int64  `gorm:"primaryKey;autoIncrement:false" seq:"order_id"`
	Code string `gorm:"size:16;uniqueIndex" seq:"order_code,format=ord_{seq:8},alphabet=base20,scramble"`
}

// End of the page's code.

// From docs/codes.md:

func findOrder(db *gorm.DB, seq *seqplugin.Plugin, typed string) (order Order, err error) {
	_, code, err := seq.Parse(&Order{}, "Code", typed)
	if err != nil {
		return order, err // ErrUnreadable: ask for the code again
	}
	err = db.Take(&order, "code = ?", code).Error
	return order, err
}

// End of the page's code.

func TestTypedCodeFindsItsOrder(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Order{}).Create(make([]Order, 3))

		for _, typed := range []string{"ord_FH9FV9G6", "fh9f v9g6", " ORD-FH9F-V9G6."} {
			found, err := findOrder(a.DB, a.Seq, typed)
			require.NoError(t, err, typed)
			require.Equal(t, Order{ID: 1, Code: "ord_FH9FV9G6"}, found)
		}
		_, err := findOrder(a.DB, a.Seq, "ord_FH9FV9G")
		require.ErrorIs(t, err, seqplugin.ErrUnreadable)

		fingerprint := a.Row("order_code:scramble=ff1").Max
		require.Contains(t, read(t, "../../docs/table.md"), strconv.FormatInt(fingerprint, 10))
	}, withSecret)
}
