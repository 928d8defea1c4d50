package tests

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// requireCreates inserts given, and checks that memory and the only row hold want.
func requireCreates[T any](a *app, given, want T) {
	a.t.Helper()
	a.migrate(&given).create(&given)
	require.Equal(a.t, want, given, "in memory")
	var stored []T
	require.NoError(a.t, a.db.Find(&stored).Error)
	require.Equal(a.t, []T{want}, stored, "in the table")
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
		1, 2, 3, 4, 5, 6, 7, 8, 9, ptr[int32](10), ptr[userID](11), valid(12),
		sql.NullInt32{Int32: 13, Valid: true}, sql.NullInt16{Int16: 14, Valid: true}, sql.NullByte{Byte: 15, Valid: true},
		sql.Null[int64]{V: 16, Valid: true}, ptr(valid(17)), wrapped{valid(18)},
		"N19", ptr("N20"), sql.NullString{String: "N21", Valid: true}, sql.Null[string]{V: "N22", Valid: true},
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		requireCreates(a, Kinds{}, want)
		again := []Kinds{{ID: 1}}
		require.NoError(t, a.db.Save(&again).Error)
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
	onEachEngine(t, func(_ *testing.T, a *app) {
		requireCreates(a, Zeroes{new(int64), zero, sql.NullInt64{Int64: 9}}, Zeroes{new(int64), zero, sql.NullInt64{Int64: 1, Valid: true}})
	})
}

// requireHoldsUpTo checks that a field of type N takes limit and refuses the next number.
func requireHoldsUpTo[N any](a *app, limit int64) {
	a.t.Helper()
	type Narrow struct {
		N N `seq:"narrow"`
	}
	db := a.db.Table("narrows").Session(&gorm.Session{})
	require.NoError(a.t, a.seq.Advance(a.t.Context(), "narrow", limit-1))
	require.NoError(a.t, db.Create(&Narrow{}).Error)
	var overflow Narrow
	requireError(a.t, db.Create(&overflow).Error, seqplugin.ErrExhausted, ".N", "widen")
	requireError(a.t, db.Model(&overflow).Create(entries{}).Error, seqplugin.ErrExhausted)
	require.Zero(a.t, overflow)
	var stored []int64
	require.NoError(a.t, db.Pluck("n", &stored).Error)
	require.Equal(a.t, []int64{limit}, stored)
	a.exec("DELETE FROM narrows")
}

func TestEveryNarrowTypeRefusesTheFirstNumberTooLarge(t *testing.T) {
	onEachEngine(t, func(_ *testing.T, a *app) {
		a.define(seqplugin.Sequence{Name: "narrow", Max: 1 << 40}).exec("CREATE TABLE narrows (n bigint)")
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
	onEachEngine(t, func(_ *testing.T, a *app) {
		requireCreates(a, Outer{}, Outer{Base: Base{ID: 1}, Extra: &Extra{2}, Billing: Extra{3}, Hidden: 4})
	})
}

func TestCompositeKeyIsFilled(t *testing.T) {
	type Line struct {
		Shop int64 `gorm:"primaryKey;autoIncrement:false"`
		Pos  int64 `gorm:"primaryKey;autoIncrement:false" seq:"s"`
	}
	onEachEngine(t, func(_ *testing.T, a *app) { requireCreates(a, Line{Shop: 7}, Line{7, 1}) })
}

func TestPermissionsDecideWhichFieldsAreFilled(t *testing.T) {
	type Guarded struct {
		NoWrite    int64 `gorm:"<-:false" seq:"s"`
		ReadOnly   int64 `gorm:"->" seq:"s"`
		UpdateOnly int64 `gorm:"<-:update" seq:"s"`
		CreateOnly int64 `gorm:"<-:create" seq:"s"`
		Defaulted  int64 `gorm:"default:99" seq:"s"`
	}
	onEachEngine(t, func(_ *testing.T, a *app) { requireCreates(a, Guarded{}, Guarded{CreateOnly: 1, Defaulted: 2}) })
}
