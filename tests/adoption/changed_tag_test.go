package adoption

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// onEachKindOfNumber runs a test for gapless and cached integers and strings, with and without
// a unique index. The test adds its own options to the tag.
func onEachKindOfNumber(t *testing.T, test func(t *testing.T, a *apptest.App, tag string)) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, tag := range []string{"paper,step=1", "paper,gapless", "paper,step=1,format={seq}", "paper,gapless,format={seq}"} {
			for _, indexed := range []bool{false, true} {
				t.Run(fmt.Sprint(tag, ",indexed=", indexed), func(t *testing.T) {
					a := apptest.Open(t, a.DB.Dialector, &gorm.Config{})
					a.Exec("DROP TABLE IF EXISTS papers")
					a.Exec("DROP TABLE IF EXISTS t_sequence")
					require.NoError(t, a.DB.AutoMigrate(&Paper{}))
					if indexed {
						number := "n"
						if strings.Contains(tag, "format=") {
							number = a.Pick(apptest.PerEngine{MySQL: "no(16)", Postgres: "no", SQLite: "no"})
						}
						a.Exec("CREATE UNIQUE INDEX numbers ON papers (tenant_id, " + number + ")")
					}
					test(t, a, tag)
				})
			}
		}
	})
}

// createPapers returns the numbers of one new record for each tenant.
func createPapers(a *apptest.App, tenants ...int64) (numbers []string) {
	a.T.Helper()
	for _, tenant := range tenants {
		paper := Paper{TenantID: tenant}
		a.Create(&paper)
		numbers = append(numbers, cmp.Or(paper.No, fmt.Sprint(paper.N)))
	}
	return numbers
}

func TestSetupFollowsATagThatGainsItsFirstScope(t *testing.T) {
	onEachKindOfNumber(t, func(t *testing.T, a *apptest.App, tag string) {
		createPapers(setUp(deploy(a, tag)), 1, 2, 1)
		scoped := setUp(deploy(a, tag+",scope=TenantID"))
		require.Equal(t, map[string]int64{"paper": 3, "paper:s=1": 3, "paper:s=2": 2}, scoped.Counters())
		require.Equal(t, []string{"4", "3", "1"}, createPapers(scoped, 1, 2, 3))
	})
}

func TestSetupFollowsATagThatLosesItsLastScope(t *testing.T) {
	onEachKindOfNumber(t, func(t *testing.T, a *apptest.App, tag string) {
		createPapers(setUp(deploy(a, tag+",scope=TenantID")), 1, 2, 1)
		require.Equal(t, []string{"3"}, createPapers(setUp(deploy(a, tag)), 2))
	})
}

func TestSetupFollowsAnIntegerThroughDeploysThatAreRolledBack(t *testing.T) {
	for _, tag := range []string{"paper,step=1", "paper,gapless"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			require.NoError(t, a.DB.AutoMigrate(&Paper{}))
			for i, scope := range []string{"", ",scope=TenantID", "", ",scope=TenantID", ""} {
				require.Equal(t, []string{fmt.Sprint(i + 1)}, createPapers(setUp(deploy(a, tag+scope)), 7))
			}
		})
	}
}

func TestSetupFollowsAGainedPeriodOnceAndPastOlderFormats(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		const tag = "paper,gapless,format={yyyy}-{seq}"
		createPapers(setUp(deploy(a.Holding([]Paper{{}}), "paper,gapless,format=old{seq}")), 1)
		createPapers(setUp(deploy(a, tag)), 1, 1)
		yearly := setUp(deploy(a, tag+",reset=yearly"))
		require.Equal(t, map[string]int64{"paper": 3, "paper:p=2026": 3}, yearly.Counters())

		require.NoError(t, yearly.DB.Callback().Query().After("gorm:query").Register("no scan", func(db *gorm.DB) {
			require.True(t, db.DryRun || db.Statement.Table != "papers", "a later Setup reads no records")
		}))
		setUp(yearly)
	})
}

func TestSetupAsksForSyncIfItCannotFollowAChangedTag(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		createPapers(setUp(deploy(a.Holding([]Paper{{}}), "paper")), 1)
		require.Regexp(t, "gained or lost.*Paper.N.*Sync", setUp(deploy(a, "paper,scope=Schema")).Warnings.All())
	})
}

func TestStartThatIsAddedAppliesToNewScopesOnly(t *testing.T) {
	onEachKindOfNumber(t, func(t *testing.T, a *apptest.App, tag string) {
		tag += ",scope=TenantID"
		createPapers(setUp(deploy(a, tag)), 1)
		started := setUp(deploy(a, tag+",start=1001"))
		require.Equal(t, []string{"2", "1001", "1002"}, createPapers(started, 1, 2, 2))
		apptest.RequireAllOK(t, started.Audit(started.DB, &Paper{}))
	})
}

func TestStartThatIsAddedLeavesARunningCounterAloneAndMustFit(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		createPapers(setUp(deploy(a.Holding([]Paper{{}}), "paper,gapless")), 1)
		for i, options := range []string{"", ",reset=.Branch"} {
			require.Equal(t, []string{fmt.Sprint(i + 2)}, createPapers(setUp(deploy(a, "paper,gapless,start=1001"+options)), 1))
		}
		tooHigh := deploy(a.Define(seqplugin.Sequence{Name: "short", Max: 999}), "short,scope=TenantID,start=1001")
		apptest.RequireError(t, tooHigh.Seq.Setup(t.Context(), &Paper{}), seqplugin.ErrInvalidTag, "start=1001", "Extend")
	})
}
