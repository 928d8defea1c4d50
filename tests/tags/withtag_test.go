package tags

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/models"
)

// thousands defines rows whose first numbers are 1001, 2001 and so on, so that a key shows its row.
func thousands(a *apptest.App, names ...string) *apptest.App {
	for i, name := range names {
		a.Define(seqplugin.Sequence{Name: name, Value: int64(i+1) * 1000})
	}
	return a
}

func TestWithTagReachesAStructWhereverItIsEmbedded(t *testing.T) {
	type Base struct{ ID int64 }
	type Middle struct{ Base }
	type Direct struct{ Base }
	type Nested struct{ Middle }
	type Pointed struct{ *Base }
	type Named struct {
		Key Base `gorm:"embedded"`
	}
	type Unrelated struct{ ID int64 }
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		thousands(a, "key").Migrate(&Base{}, &Direct{}, &Nested{}, &Pointed{}, &Named{}, &Unrelated{})
		base, direct, nested, pointed, named, unrelated := Base{}, Direct{}, Nested{}, Pointed{}, Named{}, Unrelated{}
		for _, record := range []any{&base, &direct, &nested, &pointed, &named, &unrelated} {
			a.Create(record)
		}
		require.Equal(t, apptest.Span(1001, 1005), []int64{base.ID, direct.ID, nested.ID, pointed.ID, named.Key.ID})
		require.EqualValues(t, 1, unrelated.ID, "the database's own")
	}, seqplugin.WithTag(Base{}, "ID", "key"))
}

func TestWithTagServesAGeneratedModel(t *testing.T) {
	type Generated struct {
		ID int64   `gorm:"column:id;primaryKey;autoIncrement:true" json:"id"`
		No *string `gorm:"column:doc_no;type:varchar(16)" json:"doc_no"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		thousands(a, "key").Migrate(&Generated{})
		var record Generated
		a.Create(&record)
		require.Equal(t, Generated{ID: 1001}, record)
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return a.Seq.Assign(tx, &record, "No") }))
		require.Equal(t, "G-001", *record.No)
	}, seqplugin.WithTag(&Generated{}, "ID", "key"), seqplugin.WithTag((*Generated)(nil), "No", "no, format=G-{seq:3}, Gapless, manual"))
}

func TestWithTagPrecedence(t *testing.T) {
	type Base struct {
		ID int64 `seq:"struct"`
	}
	type Middle struct{ Base }
	type OnBase struct{ Base }
	type OnMiddle struct{ Middle }
	type Outermost struct{ Middle }
	type SwitchedOff struct{ Base }
	type OwnTagOff struct {
		ID int64 `seq:"struct"`
	}
	type Shadowing struct {
		Base
		ID int64 `seq:"struct"`
	}
	base, middle := seqplugin.WithTag(Base{}, "ID", "base"), seqplugin.WithTag(Middle{}, "ID", "middle")
	outer := seqplugin.WithTag(Outermost{}, "ID", "outer")
	off, ownOff := seqplugin.WithTag(SwitchedOff{}, "ID", "-"), seqplugin.WithTag(OwnTagOff{}, "ID", "-")

	check := func(t *testing.T, a *apptest.App) {
		thousands(a, "base", "middle", "outer", "struct")
		onBase, onMiddle, outermost := OnBase{}, OnMiddle{}, Outermost{}
		switchedOff, ownTagOff, shadowing := SwitchedOff{}, OwnTagOff{}, Shadowing{}
		for _, record := range []any{&onBase, &onMiddle, &outermost, &switchedOff, &ownTagOff, &shadowing} {
			a.Migrate(record).Create(record)
		}
		require.EqualValues(t, 1001, onBase.ID, "it wins over the struct tag")
		require.EqualValues(t, 2001, onMiddle.ID)
		require.EqualValues(t, 3001, outermost.ID)
		require.EqualValues(t, 1, switchedOff.ID)
		require.EqualValues(t, 1, ownTagOff.ID)
		require.EqualValues(t, 4001, shadowing.ID, "another field of the same name keeps its tag")
	}
	t.Run("inner first", func(t *testing.T) { apptest.OnEachEngine(t, check, base, middle, outer, off, ownOff) })
	t.Run("outer first", func(t *testing.T) { apptest.OnEachEngine(t, check, ownOff, off, outer, middle, base) })
}

func TestWithTagBelongsToOnePlugin(t *testing.T) {
	type Note struct{ gorm.Model }
	tagged, untagged := apptest.OnSQLite(t, seqplugin.WithTag(gorm.Model{}, "ID", "key")), apptest.OnSQLite(t)
	var first, second Note
	thousands(tagged, "key").Migrate(&Note{}).Create(&first)
	thousands(untagged, "key").Migrate(&Note{}).Create(&second)
	require.Equal(t, []uint{1001, 1}, []uint{first.ID, second.ID})
}

func TestBadWithTagFailsUse(t *testing.T) {
	type Base struct {
		ID      int64
		Price   float64
		Ignored int64 `gorm:"-"`
		hidden  int64
	}
	for name, c := range map[string]struct {
		model      any
		field, tag string
		words      []string
	}{
		"unknown field":    {Base{}, "Key", "id", []string{"Base", "Key"}},
		"no field":         {Base{}, "", "id", []string{"Base"}},
		"unexported field": {Base{hidden: 1}, "hidden", "id", []string{"Base", "hidden"}},
		"ignored field":    {Base{}, "Ignored", "id", []string{"Base", "Ignored"}},
		"unknown option":   {gorm.Model{}, "ID", "id,pertabel", []string{"Model.ID", "pertabel"}},
		"empty tag":        {Base{}, "ID", "", []string{"Base.ID"}},
		"wrong type":       {Base{}, "Price", "id", []string{"Base.Price"}},
		"text for integer": {Base{}, "ID", "id,format=A{seq}", []string{"Base.ID"}},
		"nil model":        {nil, "ID", "id", []string{"WithTag", "struct"}},
		"no struct":        {"users", "ID", "id", []string{"WithTag", "struct"}},
	} {
		t.Run(name, func(t *testing.T) {
			seq := seqplugin.New(seqplugin.WithTag(c.model, c.field, c.tag))
			err := apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{}).Use(seq)
			apptest.RequireError(t, err, seqplugin.ErrInvalidTag, c.words...)
			require.NoError(t, seq.Close())
		})
	}
}

func TestTagOnAnEmbeddedStructPointsToWithTag(t *testing.T) {
	type Note struct {
		gorm.Model `seq:"id"`
	}
	err := apptest.OnSQLite(t).Seq.Setup(t.Context(), &Note{})
	apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "Note.Model", "WithTag")
}

func TestWithTagLeavesAModelThatReplacesTheKey(t *testing.T) {
	type Session struct {
		gorm.Model
		ID string `gorm:"primaryKey;size:16"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Session{}).Create(&Session{ID: "abc"})
		require.Empty(t, a.Counters())
	}, models.KeysPerTable)
}
