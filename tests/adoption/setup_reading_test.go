package adoption

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

type Voucher struct {
	ID       int64
	Shop     string `gorm:"size:8"`
	IssuedAt time.Time
	No       string `gorm:"size:32"`
}

// Setup reads most values by their likeness to an earlier one, which some formats must not allow.
func TestSetupFindsEachCountersHighestNumberInAnyFormat(t *testing.T) {
	formats := []string{
		"V{yyyy}{seq:3}", "{seq}/{yy}", "{yy}-{seq:3}{check:luhn}", "RF{check:rf}{yyyy}{seq:3}", "{yy}-{seq:3},alphabet=base32",
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		random := rand.New(rand.NewPCG(1, 2))
		for i, format := range formats {
			tag := fmt.Sprintf("voucher%d,scope=Shop,reset=yearly,date=IssuedAt,gapless,format=%s", i, format)
			require.NoError(t, a.DB.Migrator().DropTable(&Voucher{}, &seqplugin.Sequence{}))
			writer := a.Restart(t, &Voucher{}, tag).Migrate(&Voucher{})
			vouchers := make([]Voucher, 300)
			for i := range vouchers {
				issued := time.Date(2025+random.IntN(8)/7, 6, 1+random.IntN(28), 12, 0, 0, 0, time.UTC)
				vouchers[i] = Voucher{Shop: []string{"a", "A", "b"}[random.IntN(3)], IssuedAt: issued}
			}
			writer.Create(&vouchers)
			given := writer.Counters()

			a.Exec("DELETE FROM t_sequence")
			require.Equal(t, given, a.Restart(t, &Voucher{}, tag).Migrate(&Voucher{}).Counters(), format)
		}
	})
}

func TestSetupRefusesAValueThatOnlyLooksLikeTheOthers(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		now := time.Now()
		a.Holding([]Voucher{{No: "V-001-X", IssuedAt: now}, {No: "V-002-X", IssuedAt: now}, {IssuedAt: now}})
		for _, odd := range []string{"V-00a-X", "V-+03-X", "V-000-X", "W-003-X", "V-003-Y", "V-1003-X"} {
			a.Exec("UPDATE vouchers SET no = ? WHERE id = 3", odd)
			err := a.Restart(t, &Voucher{}, "voucher,format=V-{seq:3}-X").Seq.Setup(t.Context(), &Voucher{})
			apptest.RequireError(t, err, seqplugin.ErrNotFound, odd, `with ID "3"`)
		}
	})
}

func TestSetupDoesNotTakeACodeOfDigitsForADecimalNumber(t *testing.T) {
	a, now := apptest.OnServer(t), time.Now()
	a.Holding([]Voucher{{No: "V-001", IssuedAt: now}, {No: "V-010", IssuedAt: now}})
	a = a.Restart(t, &Voucher{}, "voucher,format=V-{seq:3},alphabet=base32").Migrate(&Voucher{})
	require.EqualValues(t, 32, a.Row("voucher").Value)
}

func TestSetupReadsTheCatalogOfATableWithAnUnusualName(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&oddlyNamed{})
		require.Len(t, a.Warnings.All(), 1)
		require.Contains(t, a.Warnings.All()[0], "has no unique index")
	})
}

type oddlyNamed struct {
	ID int64
	No int64 `seq:"odd,gapless"`
}

func (oddlyNamed) TableName() string { return "l'été$" }
