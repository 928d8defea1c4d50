package create

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// requireCreates inserts given, and checks that memory and the only row hold want.
func requireCreates[T any](a *apptest.App, given, want T) {
	a.T.Helper()
	a.Migrate(&given).Create(&given)
	require.Equal(a.T, want, given, "in memory")
	var stored []T
	require.NoError(a.T, a.DB.Find(&stored).Error)
	require.Equal(a.T, []T{want}, stored, "in the table")
}

func TestEveryFieldTypeIsFilled(t *testing.T) {
	type (
		userID  uint32
		orderNo string
		wrapped struct{ sql.NullInt64 }
	)
	type Kinds struct {
		ID          userID           `seq:"s"`
		Int         int              `seq:"s"`
		Int8        int8             `seq:"s"`
		Int16       int16            `seq:"s"`
		Int32       int32            `seq:"s"`
		Uint        uint             `seq:"s"`
		Uint8       uint8            `seq:"s"`
		Uint16      uint16           `seq:"s"`
		Uint64      uint64           `seq:"s"`
		Pointer     *int32           `seq:"s"`
		NamedPtr    *userID          `seq:"s"`
		NullInt64   sql.NullInt64    `seq:"s"`
		NullInt32   sql.NullInt32    `seq:"s"`
		NullInt16   sql.NullInt16    `seq:"s"`
		NullByte    sql.NullByte     `seq:"s"`
		Generic     sql.Null[int64]  `seq:"s"`
		NullPointer *sql.NullInt64   `seq:"s"`
		Wrapped     wrapped          `seq:"s"`
		Named       orderNo          `seq:"s,format=N{seq}"`
		Text        *string          `seq:"s,format=N{seq}"`
		NullString  sql.NullString   `seq:"s,format=N{seq}"`
		GenericText sql.Null[string] `seq:"s,format=N{seq}"`
	}
	valid := func(n int64) sql.NullInt64 { return sql.NullInt64{Int64: n, Valid: true} }
	want := Kinds{
		1, 2, 3, 4, 5, 6, 7, 8, 9, apptest.Ptr[int32](10), apptest.Ptr[userID](11), valid(12),
		sql.NullInt32{Int32: 13, Valid: true}, sql.NullInt16{Int16: 14, Valid: true}, sql.NullByte{Byte: 15, Valid: true},
		sql.Null[int64]{V: 16, Valid: true}, apptest.Ptr(valid(17)), wrapped{valid(18)},
		"N19", apptest.Ptr("N20"), sql.NullString{String: "N21", Valid: true}, sql.Null[string]{V: "N22", Valid: true},
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		requireCreates(a, Kinds{}, want)
		again := []Kinds{{ID: 1}}
		require.NoError(t, a.DB.Save(&again).Error)
		require.Equal(t, want, again[0], "an upsert reads each type back")
	})
}

func TestZeroIsKeptInAPointerOrAValidNull(t *testing.T) {
	type Zeroes struct {
		Pointer *int64        `seq:"s"`
		Valid   sql.NullInt64 `seq:"s"`
		Invalid sql.NullInt64 `seq:"s"`
	}
	zero := sql.NullInt64{Valid: true}
	apptest.OnEachEngine(t, func(_ *testing.T, a *apptest.App) {
		requireCreates(a, Zeroes{new(int64), zero, sql.NullInt64{Int64: 9}}, Zeroes{new(int64), zero, sql.NullInt64{Int64: 1, Valid: true}})
	})
}

// requireHoldsUpTo checks that a field of type N takes limit and refuses the next number.
func requireHoldsUpTo[N any](a *apptest.App, limit int64) {
	a.T.Helper()
	type Narrow struct {
		N N `seq:"narrow"`
	}
	db := a.DB.Table("narrows").Session(&gorm.Session{})
	require.NoError(a.T, a.Seq.Advance(a.T.Context(), "narrow", limit-1))
	require.NoError(a.T, db.Create(&Narrow{}).Error)
	var overflow Narrow
	apptest.RequireError(a.T, db.Create(&overflow).Error, seqplugin.ErrExhausted, ".N", "widen")
	apptest.RequireError(a.T, db.Model(&overflow).Create(apptest.Entries{}).Error, seqplugin.ErrExhausted)
	require.Zero(a.T, overflow)
	var stored []int64
	require.NoError(a.T, db.Pluck("n", &stored).Error)
	require.Equal(a.T, []int64{limit}, stored)
	a.Exec("DELETE FROM narrows")
}

func TestEveryNarrowTypeRefusesTheFirstNumberTooLarge(t *testing.T) {
	apptest.OnEachEngine(t, func(_ *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "narrow", Max: 1 << 40}).Exec("CREATE TABLE narrows (n bigint)")
		requireHoldsUpTo[int8](a, 1<<7-1)
		requireHoldsUpTo[sql.NullByte](a, 1<<8-1)
		requireHoldsUpTo[*int16](a, 1<<15-1)
		requireHoldsUpTo[uint16](a, 1<<16-1)
		requireHoldsUpTo[sql.NullInt32](a, 1<<31-1)
		requireHoldsUpTo[uint32](a, 1<<32-1)
	})
}

func TestEmbeddedAndShadowedFieldsAreFilledWhereTheyAreStored(t *testing.T) {
	type (
		Base struct {
			ID     int64 `seq:"s"`
			Hidden int64 `seq:"s"`
		}
		Extra struct {
			No int64 `seq:"s"`
		}
		Outer struct {
			Base
			*Extra
			Billing Extra `gorm:"embedded;embeddedPrefix:billing_"`
			Hidden  int64 `seq:"s"`
		}
	)
	apptest.OnEachEngine(t, func(_ *testing.T, a *apptest.App) {
		requireCreates(a, Outer{}, Outer{Base: Base{ID: 1}, Extra: &Extra{2}, Billing: Extra{3}, Hidden: 4})
	})
}

func TestCompositeKeyIsFilled(t *testing.T) {
	type Line struct {
		Shop int64 `gorm:"primaryKey;autoIncrement:false"`
		Pos  int64 `gorm:"primaryKey;autoIncrement:false" seq:"s"`
	}
	apptest.OnEachEngine(t, func(_ *testing.T, a *apptest.App) { requireCreates(a, Line{Shop: 7}, Line{7, 1}) })
}

func TestPermissionsDecideWhichFieldsAreFilled(t *testing.T) {
	type Guarded struct {
		NoWrite    int64 `gorm:"<-:false" seq:"s"`
		ReadOnly   int64 `gorm:"->" seq:"s"`
		UpdateOnly int64 `gorm:"<-:update" seq:"s"`
		CreateOnly int64 `gorm:"<-:create" seq:"s"`
		Defaulted  int64 `gorm:"default:99" seq:"s"`
	}
	apptest.OnEachEngine(t, func(_ *testing.T, a *apptest.App) { requireCreates(a, Guarded{}, Guarded{CreateOnly: 1, Defaulted: 2}) })
}
