package adoption

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// Paper has no index, and no tag until a test gives it one. On MySQL its strings are longtext.
type Paper struct {
	ID, TenantID int64
	Branch       string
	Schema       string `gorm:"-"`
	N            int64
	No           string
}

// deploy returns a new process whose Paper has a tag on N or, if the tag has a format, on No.
func deploy(a *apptest.App, tag string) *apptest.App {
	if strings.Contains(tag, "format=") {
		return a.AnotherProcess(seqplugin.WithTag(Paper{}, "No", tag))
	}
	return a.AnotherProcess(seqplugin.WithTag(Paper{}, "N", tag))
}

func setUp(a *apptest.App) *apptest.App {
	a.T.Helper()
	require.NoError(a.T, a.Seq.Setup(a.T.Context(), &Paper{}))
	return a
}

func TestSetupPrintsTheUniqueIndexThatANumberLacks(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, old *apptest.App) {
		for tag, columns := range map[string]string{
			"a,format=P{seq}": "no",
			"b,format=P{yyyy}-{seq},reset=yearly,gapless":          "no",
			"c,format=P{seq},scope=TenantID":                       "tenant_id, no",
			"d,format={scope}-{seq},scope=TenantID":                "no",
			"e,format={.TenantID}-{seq},scope=TenantID+Branch":     "branch, no",
			"f,format=.Branch,scope=tenant_id":                     "tenant_id, no",
			"g,gapless":                                            "n",
			"h,scope=TenantID+Branch":                              "tenant_id, branch, n",
			"plain":                                                "",
			"period,scope=TenantID,reset=yearly,gapless":           "",
			"cycle,format=P{seq:3},cycle":                          "",
			"unstored,format=P{seq},scope=Schema+TenantID,gapless": "",
		} {
			old.Exec("DROP TABLE IF EXISTS papers")
			require.NoError(t, old.DB.AutoMigrate(&Paper{}))
			a := deploy(old, tag)
			warnings := setUp(a).Warnings.All()
			if columns != "" {
				require.Len(t, warnings, 1, tag)
				_, statement, _ := strings.Cut(warnings[0], " run ")
				require.Contains(t, strings.NewReplacer("`", "", `"`, "", "(191)", "").Replace(statement), "papers ("+columns+")", tag)
				a.Exec(statement)
				warnings = setUp(a).Warnings.All()[1:]
			}
			require.Empty(t, warnings, tag)
			require.NoError(t, a.Seq.Close())
		}
	})
}

func TestUniqueIndexThatLacksAHiddenScope(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, old *apptest.App) {
		old.Exec("CREATE TABLE papers (id bigint PRIMARY KEY, tenant_id bigint, branch text, n bigint, no varchar(16))")
		old.Exec("CREATE UNIQUE INDEX by_number ON papers (no)")
		old.Exec("CREATE UNIQUE INDEX by_number_too ON papers (n)")
		for _, tag := range []string{"a,format=P{seq}", "b,format=P{seq},gapless", "c", "d,gapless", "e,reset=yearly"} {
			a, name := deploy(old, tag+",scope=TenantID"), tag[:1]
			apptest.RequireError(t, a.Seq.Setup(t.Context(), &Paper{}), seqplugin.ErrInvalidTag, "TenantID", `"by_number`)
			require.NotContains(t, a.Counters(), name)

			warnings := setUp(a.Define(seqplugin.Sequence{Name: name})).Warnings.All()
			require.Len(t, warnings, 1, tag)
			require.Contains(t, warnings[0], `"by_number`)
		}
		suited := []string{"f,format={scope}-{seq},scope=TenantID", "g,format=P{seq},scope=Schema", "h,format=.Branch,scope=TenantID"}
		for _, tag := range suited {
			require.Empty(t, setUp(deploy(old, tag)).Warnings.All(), tag)
		}
	})
}
