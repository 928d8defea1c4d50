package tags

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestBadSettingFailsItsCallAndLosesNoNumber(t *testing.T) {
	const tag = "s,format=.Pattern,fields=Prefix+Branch,scope=TenantID,reset=.Reset,fiscal=.FirstMonth,zone=.Zone"
	huge := strings.Repeat("x", 1<<20)
	cases := []struct {
		bad   paper
		words []string
	}{
		{paper{}, []string{"Pattern", "empty"}},
		{paper{Pattern: "INV"}, []string{"Pattern", "{seq}"}},
		{paper{Pattern: ".Prefix", Prefix: "{seq}"}, []string{"Pattern", "{seq}"}},
		{paper{Pattern: "{seq}-{seq}"}, []string{"Pattern", "once"}},
		{paper{Pattern: "{seq"}, []string{"Pattern", "brace"}},
		{paper{Pattern: "{YYYY}{seq}"}, []string{"Pattern", "{YYYY}"}},
		{paper{Pattern: "{seq:999999999}"}, []string{"Pattern", "width"}},
		{paper{Pattern: "{seq}\n{yy}"}, []string{"Pattern", "control"}},
		{paper{Pattern: "{seq}" + huge}, []string{"Pattern", "255"}},
		{paper{Pattern: "{.Zone}-{seq}"}, []string{"Pattern", "{.Zone}", "fields"}},
		{paper{Pattern: "{.Prefix}{seq:4+}"}, []string{"Pattern", "separator"}},
		{paper{Pattern: "{.Prefix}-{seq}", Prefix: huge}, []string{"Prefix", "255"}},
		{paper{Pattern: "{.Prefix}-{seq}-{.Branch}", Prefix: "x-1", Branch: "y"}, []string{"x-1-", "another number"}},
		{paper{Pattern: "{yyyy}-{seq}", Reset: "monthly"}, []string{"{MM}"}},
		{paper{Pattern: "{yyyy}-{seq}", Reset: "yearly", FirstMonth: 4}, []string{"{fy}"}},
		{paper{Pattern: "{seq}", Reset: "weekly"}, []string{"Reset", "weekly"}},
		{paper{Pattern: "{seq}", Reset: huge}, []string{"Reset"}},
		{paper{Pattern: "{seq}", FirstMonth: 13}, []string{"FirstMonth", "13"}},
		{paper{Pattern: "{seq}", FirstMonth: -1}, []string{"FirstMonth", "-1"}},
		{paper{Pattern: "{seq}", Zone: "Mars/Olympus"}, []string{"Zone", "Mars/Olympus"}},
		{paper{Pattern: "{seq}", Zone: "Local"}, []string{"Zone", "Local"}},
		{paper{Pattern: "{seq}", Zone: huge}, []string{"Zone", "255"}},
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a = afresh(a, t, &paper{}, tag+",gapless")
		good := paper{TenantID: 1, Pattern: "N{seq}"}
		// The transaction commits, so only the plugin can have returned a number.
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Create(apptest.Ptr(good)).Error)
			for _, c := range cases {
				c.bad.TenantID = 1
				batch := []paper{good, c.bad}
				_, peekErr := a.Seq.Peek(tx, &c.bad, "No")
				for _, err := range []error{peekErr, tx.Create(batch).Error, tx.Model(&paper{}).Create(c.bad.asMap()).Error} {
					apptest.RequireError(t, err, seqplugin.ErrInvalidTag, append(c.words, "paper.No")...)
					require.Less(t, len(err.Error()), 500)
				}
				require.Empty(t, batch[0].No)
			}
			return tx.Create(apptest.Ptr(good)).Error
		}))
		require.Equal(t, []string{"N1", "N2"}, storedNos(a, &paper{}))
	})
}

func TestFormatAndValueMayHave255Bytes(t *testing.T) {
	type scroll struct {
		ID                  int64
		Pattern, Prefix, No string
	}
	const parts = "{.Prefix}-{seq}"
	cachedAndGapless(t, &scroll{}, "s,format=.Pattern,fields=Prefix", func(t *testing.T, a *apptest.App) {
		padding, prefix := strings.Repeat("f", 255-len(parts)), strings.Repeat("v", 255)
		apptest.RequireError(t, a.DB.Create(&scroll{Pattern: padding + parts + "f"}).Error, seqplugin.ErrInvalidTag, "Pattern", "256")
		apptest.RequireError(t, a.DB.Create(&scroll{Pattern: parts, Prefix: prefix + "v"}).Error, seqplugin.ErrInvalidTag, "Prefix", "256")
		a.Create(&scroll{Pattern: padding + parts, Prefix: prefix})
		require.Equal(t, []string{padding + prefix + "-1"}, storedNos(a, &scroll{}))
	})
}

func TestCustomersFormatThatIsTooNarrowOrTooWideLosesNoNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a = afresh(a, t, &paper{}, "s,format=.Pattern,gapless")
		require.NoError(t, a.Seq.Advance(t.Context(), "s", 9))
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
			for _, pattern := range []string{"{seq:1}", "N{seq:64}"} {
				_, err := a.Seq.Peek(tx, &paper{Pattern: pattern}, "No")
				apptest.RequireError(t, err, seqplugin.ErrExhausted, "paper.No")
				apptest.RequireError(t, tx.Create(&paper{Pattern: pattern}).Error, seqplugin.ErrExhausted, "paper.No")
			}
			return tx.Create(&paper{Pattern: "{seq:2}"}).Error
		}))
		require.Equal(t, []string{"10"}, storedNos(a, &paper{}))
	})
}

var errNoSettings = errors.New("no settings")

// moody has a method that does what its record says, and others that no tag can use.
type moody struct {
	ID      int64
	Mood    string
	Pattern string
	Ratio   float64
	At      time.Time
	Calls   *int   `gorm:"-"`
	No      string `gorm:"size:64"`
}

func (m *moody) Setting() (string, error) {
	switch m.Mood {
	case "fail":
		return "", errNoSettings
	case "panic":
		panic("out of order")
	}
	return "ok", nil
}

func (m *moody) Counted() int         { *m.Calls++; return *m.Calls }
func (m *moody) Takes(int) string     { return "" }
func (m *moody) Nothing()             {}
func (m *moody) Pair() (string, bool) { return "", false }
func (m *moody) OnlyError() error     { return nil }

func TestMethodThatFailsOrPanicsFailsOnlyItsCall(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, option := range []string{"format={.Setting}-{seq}", "format=ok-{seq},scope=Setting"} {
			b := afresh(a, t, &moody{}, "s,gapless,"+option)
			require.NoError(t, b.DB.Transaction(func(tx *gorm.DB) error {
				err := tx.Create([]moody{{At: apptest.Christmas}, {Mood: "fail"}}).Error
				apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "moody.No", "Setting")
				require.ErrorIs(t, err, errNoSettings)
				err = tx.Create([]moody{{At: apptest.Christmas}, {Mood: "panic"}}).Error
				apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "moody.No", "Setting", "out of order")
				return tx.Create(&moody{At: apptest.Christmas}).Error
			}))
			require.Equal(t, []string{"ok-1"}, storedNos(b, &moody{}))

			b.Exec("UPDATE moodies SET mood = 'panic', no = ''")
			var stored moody
			require.NoError(t, b.DB.Take(&stored).Error)
			assignErr := b.DB.Transaction(func(tx *gorm.DB) error { return b.Seq.Assign(tx, &stored, "No") })
			_, peekErr := b.Seq.Peek(b.DB, &stored, "No")
			b.Exec("UPDATE moodies SET no = 'ok-1'")
			require.Equal(t, []string{"ok-1"}, b.Audit(b.DB, &moody{})[0].Unreadable)
			for _, err := range []error{assignErr, peekErr, b.Seq.Sync(b.DB, &moody{})} {
				apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "moody.No", "Setting", "out of order")
			}
		}
	})
}

func TestCustomersFormatCallsOnlyTheMethodsThatItIsOfferedAndPrints(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		calls := 0
		b := afresh(a, t, &moody{}, "s,format=.Pattern,fields=Setting")
		err := b.DB.Create(&moody{Pattern: "{.Counted}-{seq}", Calls: &calls}).Error
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "moody.No", "{.Counted}")
		b.Create(&moody{Pattern: "N{seq}", Mood: "panic", At: apptest.Christmas})
		require.Zero(t, calls)
	})
}

func TestMethodIsCalledOnceForANumber(t *testing.T) {
	cachedAndGapless(t, &moody{}, "s,format={.Counted}/{.Counted}/{seq},scope=Counted", func(t *testing.T, a *apptest.App) {
		record := moody{Calls: new(int), At: apptest.Christmas}
		a.Create(&record)
		require.Equal(t, "1/1/1", record.No, "the number prints the scope that counted it")
		require.Equal(t, 1, *record.Calls)
	})
}

func TestReferenceThatCannotWorkIsRefusedBeforeAnyRecord(t *testing.T) {
	for options, word := range map[string]string{
		"format={.Missing}-{seq}":                     "Missing",
		"format=.Missing":                             "Missing",
		"format=.Pattern,fields=Missing":              "Missing",
		"format={.Takes}-{seq}":                       "Takes",
		"format={.Nothing}-{seq}":                     "Nothing",
		"format={.Pair}-{seq}":                        "Pair",
		"format={.OnlyError}-{seq}":                   "OnlyError",
		"format={.At}-{seq}":                          "At",
		"format={.No}-{seq}":                          "No",
		"format=.ID":                                  "ID",
		"format=N{seq},scope=ID+Ratio":                "Ratio",
		"format=N{seq},scope=Mood+.Mood":              "twice",
		"format={yyyy}-{seq},date=Setting":            "Setting",
		"format={yyyy}-{seq},zone=.Ratio":             "Ratio",
		"format={yyyy}-{seq},zone=Mars/Olympus":       "Mars/Olympus",
		"format={yyyy}-{seq},reset=.ID":               "ID",
		"format={fy}-{seq},fiscal=.Mood":              "Mood",
		"format={yyyy}-{seq},reset=yearly,fiscal=4":   "{fy}",
		"format={fyend}{seq},reset=yearly,fiscal=.ID": "{fy}",
		"format={scope}-{seq},scope=ID+Mood":          "single scope",
		"format={.Mood}{seq}":                         "separator",
		"format={.Mood}{seq:4+}":                      "separator",
		"format=.Pattern,cycle":                       "never wraps",
	} {
		t.Run(options, func(t *testing.T) {
			seq := seqplugin.New(seqplugin.WithTag(moody{}, "No", "s,"+options))
			defer seq.Close()
			err := apptest.OpenGORM(t, apptest.SQLiteFile(t), &gorm.Config{}).Use(seq)
			if err == nil { // names are looked up in the model, which may embed the tagged struct
				err = seq.Setup(t.Context(), &moody{})
			}
			apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "moody.No", word)
		})
	}
}

func TestBadSettingFailsAnUpsertOnlyForANewRecord(t *testing.T) {
	cachedAndGapless(t, &paper{}, "s,format=.Pattern", func(t *testing.T, a *apptest.App) {
		a.Create(&paper{ID: 1, Pattern: "N{seq}"})
		err := a.DB.Clauses(apptest.DoNothing).Create([]paper{{ID: 2, Pattern: "N{seq}"}, {ID: 3, Pattern: "N"}}).Error
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "paper.No", "Pattern")

		keyOnly := paper{ID: 1}
		require.NoError(t, a.DB.Clauses(apptest.DoNothing).Create(&keyOnly).Error)
		require.Equal(t, "N1", keyOnly.No)
		require.Equal(t, []string{"N1"}, storedNos(a, &paper{}))
	})
}

func TestCustomersFormatForAKeyMustPrintItsScopes(t *testing.T) {
	type token struct {
		No       string `gorm:"primaryKey;size:32"`
		TenantID int64
		Pattern  string
	}
	cachedAndGapless(t, &token{}, "s,format=.Pattern,scope=TenantID", func(t *testing.T, a *apptest.App) {
		apptest.RequireError(t, a.DB.Create(&token{TenantID: 7, Pattern: "N{seq}"}).Error, seqplugin.ErrInvalidTag, "token.No", "{scope}")
		record := token{TenantID: 7, Pattern: "{.TenantID}-{seq}"}
		a.Create(&record)
		require.Equal(t, "7-1", record.No)
	})
}
