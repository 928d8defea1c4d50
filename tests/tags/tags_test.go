package tags

import (
	"database/sql"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// modelWith returns a new model whose field F has the type of sample and these tags.
func modelWith(sample any, gormTag, seqTag string) any {
	return reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "F", Type: reflect.TypeOf(sample), Tag: reflect.StructTag(fmt.Sprintf("gorm:%q seq:%q", gormTag, seqTag))},
		{Name: "Tenant", Type: reflect.TypeFor[int]()},
		{Name: "At", Type: reflect.TypeFor[time.Time]()},
	})).Interface()
}

func TestBadTagIsRefusedWithItsFix(t *testing.T) {
	a := apptest.OnSQLite(t)
	for _, c := range []struct {
		sample         any
		gorm, seq, fix string
	}{
		{0, "", "", "NAME"},
		{"", "", "format={seq}", "NAME"},
		{0, "", "s:p=2026", "reset"},
		{0, "", "s,gaples", `unknown option "gaples"`},
		{0, "", "s,cycle,Cycle", "keep one"},
		{0, "", "s,cycle,nocycle", "keep one"},
		{0, "", "s,gapless=true", "takes no value"},
		{"", "", "s,string,code", "code=VALUE"},
		{0, "", "s,code=001", "add the string option"},
		{"", "", "s,format={seq},code=1", "add {code}"},
		{"", "", "s,format=A,{seq}", "one {seq}"},
		{"", "", "s,format={scope}-{seq}", "add scope="},
		{"", "", "s,format={scope}{seq},scope=Tenant", "separator"},
		{0, "", "s,reset=weekly", "daily, monthly or yearly"},
		{0, "", "s,reset=daily,cycle", "remove cycle"},
		{0, "", "s,scope=Tenant,cycle", "remove cycle"},
		{"", "", "s,format={seq},reset=yearly", "print {yyyy}"},
		{"", "", "s,format={MM}{seq},reset=monthly", "print {yyyy} and {MM}"},
		{"", "", "s,format={yy}{MM}{seq},reset=daily", "{dd}"},
		{0, "", "s,date=At", "remove date"},
		{0, "", "s,reset=daily,date=Tenant", "time.Time"},
		{0, "", "s,reset=daily,date=Missing", "date=Missing"},
		{0, "", "s,scope=Missing", "scope=Missing"},
		{0, "", "s,scope=At", "integer or string"},
		{0, "", "s,scope=F", "no other"},
		{0, "primaryKey", "s,reset=yearly", "remove reset"},
		{0, "primaryKey", "s,scope=Tenant", "part of the key"},
		{"", "primaryKey", "s,string,scope=Tenant", "print {scope}"},
		{0, "primaryKey", "s,manual", "remove manual"},
		{"", "", "s", "add the string"},
		{new(string), "", "s", "add the string"},
		{sql.NullString{}, "", "s", "add the string"},
		{0, "", "s,string", "change its type"},
		{false, "", "s", "make it an integer"},
		{1.5, "", "s", "make it an integer"},
		{[]byte{}, "", "s,string", "change its type"},
		{0, "serializer:json", "s", "serializer"},
		{0, "-", "s", "no column"},
	} {
		t.Run(c.seq, func(t *testing.T) {
			model := modelWith(c.sample, c.gorm, c.seq)
			apptest.RequireError(t, a.Seq.Setup(t.Context(), model), seqplugin.ErrInvalidTag, ".F: ", c.fix)
			apptest.RequireError(t, a.DB.Table("t").Create(model).Error, seqplugin.ErrInvalidTag, ".F: ", c.fix)
		})
	}
	require.False(t, a.DB.Migrator().HasTable(&seqplugin.Sequence{}), "Setup checks before it creates")
}

func TestTagThatGORMWouldIgnoreIsRefused(t *testing.T) {
	type Base struct{ ID int64 }
	type hidden struct {
		ID int64 `seq:"s"`
	}
	type Unexported struct {
		Name string
		id   int64 `seq:"s"`
	}
	type OnEmbedded struct {
		Base `seq:"s"`
	}
	type InUnexported struct {
		hidden
		Name string
	}
	a := apptest.OnSQLite(t)
	for label, model := range map[string]any{
		"Unexported.id": &Unexported{id: 0}, "OnEmbedded.Base": &OnEmbedded{}, "InUnexported.hidden.ID": &InUnexported{hidden: hidden{}},
	} {
		apptest.RequireError(t, a.DB.Create(model).Error, seqplugin.ErrInvalidTag, label, "exported")
	}
}

func TestTagsMayBeTypedLoosely(t *testing.T) {
	type Loose struct {
		Tenant int
		A      string `seq:" a , STRING , Code = x1 ,"`
		B      string `seq:"b, Format = B-{yyyy}-{seq:2} , RESET=Yearly, scope = tenant, NoCycle"`
		C      int    `seq:" - "`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		got := Loose{Tenant: 1}
		a.Migrate(&Loose{}).Create(&got)
		require.Equal(t, Loose{Tenant: 1, A: "20261225x100000001", B: "B-2026-01"}, got)
	})
}

func TestNumberThatDoesNotFitInsertsNothing(t *testing.T) {
	type Short struct {
		No string `gorm:"size:20" seq:"s,string"`
	}
	type Typed struct {
		No string `gorm:"type:char(4)" seq:"s,format=号码{seq}"`
	}
	type Outgrown struct {
		No string `seq:"s,format={seq:2}"`
	}
	type Narrow struct {
		N int64 `gorm:"type:smallint" seq:"s"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Define(seqplugin.Sequence{Name: "s", Value: 98}).Migrate(&Typed{}).Create(&Typed{})
		require.NoError(t, a.Seq.Advance(t.Context(), "s", 1<<15-1))
		for label, model := range map[string]any{"Short.No": &Short{}, "Typed.No": &Typed{}, "Outgrown.No": &Outgrown{}, "Narrow.N": &Narrow{}} {
			before := a.Migrate(model).Count(model)
			apptest.RequireError(t, a.DB.Create(model).Error, seqplugin.ErrExhausted, label)
			require.Equal(t, before, a.Count(model))
		}
	})
}
