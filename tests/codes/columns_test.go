package codes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

type Link struct {
	ID   int64  `gorm:"primaryKey;autoIncrement:false" seq:"link_id"`
	Code string `seq:"link_code,format={seq:4},alphabet=base62"`
}

func TestBase62IsRefusedOnAColumnThatIgnoresCase(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		if a.OnPostgres() {
			err := a.DB.Exec("CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)").Error
			if err != nil {
				t.Skip("this server has no collation that ignores case: ", err)
			}
		}
		require.NoError(t, a.Seq.Setup(t.Context(), &Link{}), "there is no column yet")
		collation := a.Pick(apptest.PerEngine{MySQL: "utf8mb4_general_ci", Postgres: "any_case", SQLite: "NOCASE"})
		a.Exec("CREATE TABLE links (id bigint PRIMARY KEY, code varchar(8) COLLATE " + collation + ")")

		link := Link{}
		for _, err := range []error{a.DB.Create(&link).Error, a.Seq.Setup(t.Context(), &Link{})} {
			apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "Link.Code", "ignores case", "base32")
		}
		require.Empty(t, link.Code)
	})
}

func TestBase62UsesBothCasesOnAColumnThatTellsThemApart(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		column := a.Pick(apptest.PerEngine{MySQL: "varchar(8) COLLATE ascii_bin", Postgres: "varchar(8)", SQLite: "text"})
		a.Exec("CREATE TABLE links (id bigint PRIMARY KEY, code " + column + " UNIQUE)")
		require.NoError(t, a.Seq.Setup(t.Context(), &Link{}))
		links := make([]Link, 62)
		a.AnotherProcess().LimitToOneConnection().Create(&links)
		require.Equal(t, []string{"000A", "000a", "0010"}, []string{links[9].Code, links[35].Code, links[61].Code})

		number, _, err := a.Seq.Parse(&Link{}, "Code", " 000a ")
		require.NoError(t, err)
		require.EqualValues(t, 36, number)
	})
}

func TestCodeThatCannotBePrintedIsRefusedBeforeAnyIs(t *testing.T) {
	type FewCodes struct {
		Code string `seq:"few,format={seq:5},scramble"`
	}
	type ShortField struct {
		Code string `gorm:"size:11" seq:"short,format=ord_{seq:8},alphabet=base32"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for fix, model := range map[string]any{"{seq:6} or wider": &FewCodes{}, "size of 11": &ShortField{}} {
			require.NoError(t, a.DB.AutoMigrate(model))
			for _, err := range []error{a.Seq.Setup(t.Context(), model), a.DB.Create(model).Error} {
				apptest.RequireError(t, err, seqplugin.ErrInvalidTag, ".Code", fix)
			}
		}
	}, secret)
}
