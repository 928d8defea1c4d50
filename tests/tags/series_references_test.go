package tags

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// bill takes its settings from methods of every allowed shape.
type bill struct {
	ID     int64
	Day    int // of 2026
	Kind   string
	Region string `gorm:"-"`
	No     string `gorm:"size:64"`
}

func (b bill) Date() time.Time          { return time.Date(2026, 1, b.Day, 20, 0, 0, 0, time.UTC) }
func (b bill) Quarter() int             { return (int(b.Date().Month()) + 2) / 3 }
func (b *bill) Letter() (string, error) { return strings.ToUpper(b.Kind), nil }
func (b *bill) Pattern() string         { return "{.Letter}/{fy}/{MM}{dd}/Q{.Quarter}/{seq}" }
func (b bill) Period() (string, error)  { return "yearly", nil }
func (b bill) FirstMonth() time.Month   { return time.April }
func (b bill) Location() *time.Location { return utcPlus8 }

const billTag = "s,format=.Pattern,fields=Letter,scope=.Quarter,date=Date,reset=.Period,fiscal=.FirstMonth,zone=.Location"

func TestEverySettingMayComeFromAMethod(t *testing.T) {
	cachedAndGapless(t, &bill{}, billTag, func(t *testing.T, a *apptest.App) {
		first := bill{Day: 1, Kind: "a"}
		require.Equal(t, "s:s=1:p=2025", rowNameOfNo(a, first), "a struct that is passed by value has its pointer's methods")
		require.Equal(t, "A/2025/0102/Q1/1", peekNo(a, first))
		a.Create(&first)
		a.Create([]bill{{Day: 2, Kind: "b"}, {Day: 100, Kind: "c"}})
		a.Create([]*bill{{Day: 101, Kind: "d"}})
		require.Equal(t, []string{"A/2025/0102/Q1/1", "B/2025/0103/Q1/2", "C/2026/0411/Q2/1", "D/2026/0412/Q2/2"}, storedNos(a, &bill{}))

		a.Exec("DELETE FROM t_sequence")
		b := a.Restart(t, &bill{}, billTag)
		apptest.RequireError(t, b.Seq.Setup(t.Context(), &bill{}), seqplugin.ErrNotFound, "Sync")
		require.NoError(t, b.Seq.Sync(b.DB, &bill{}))
		require.Equal(t, "A/2025/0102/Q1/3", peekNo(b, &first))
		reports, err := b.Seq.Audit(b.DB, &bill{})
		require.NoError(t, err)
		require.Len(t, reports, 2)
		require.True(t, reports[0].OK() && reports[1].OK(), "%+v", reports)
	})
}

func TestMapThatWouldNeedAMethodIsRefused(t *testing.T) {
	cachedAndGapless(t, &bill{}, "s,format={.Letter}-{seq}", func(t *testing.T, a *apptest.App) {
		err := a.DB.Model(&bill{}).Create(map[string]any{"kind": "a"}).Error
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "bill.No", "Letter", "struct")
		require.Zero(t, a.Count(&bill{}))
	})
}

func TestMapMaySupplyAFieldThatIsNotStored(t *testing.T) {
	cachedAndGapless(t, &bill{}, "s,format={.Region}/{.Day}/{seq}", func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.Model(&bill{}).Create(map[string]any{"day": 7, "Region": "north"}).Error)
		require.NoError(t, a.DB.Model(&bill{}).Create(&[]map[string]any{{"day": 7, "Region": "south"}, {"kind": "a"}}).Error)
		require.Equal(t, []string{"north/7/1", "south/7/2", "/0/3"}, storedNos(a, &bill{}), "a missing entry prints what a struct's zero does")
	})
}

func TestMapNeedsNoMethodThatItsFormatDoesNotPrint(t *testing.T) {
	cachedAndGapless(t, &bill{}, "s,format=.Kind,fields=Letter", func(t *testing.T, a *apptest.App) {
		require.NoError(t, a.DB.Model(&bill{}).Create(map[string]any{"kind": "N{seq}"}).Error)
		require.Equal(t, []string{"N1"}, storedNos(a, &bill{}))
	})
}

func TestBatchOfMapsMayGiveSettingsInOtherTypes(t *testing.T) {
	const tag = "s,format=.Pattern,scope=TenantID+Branch,reset=.Reset,fiscal=.FirstMonth,zone=.Zone"
	cachedAndGapless(t, &paper{}, tag, func(t *testing.T, a *apptest.App) {
		const pattern = "{.TenantID}/{fy}/{seq}"
		records := []map[string]any{
			{"tenant_id": 7, "branch": "a", "pattern": pattern, "reset": "yearly", "first_month": 4},
			{"tenant_id": 7.0, "branch": apptest.Ptr("a"), "pattern": apptest.Ptr(pattern), "reset": "yearly", "first_month": 4.0, "zone": nil},
			{"tenant_id": "007", "branch": "a", "pattern": sql.NullString{String: pattern, Valid: true}, "reset": "yearly", "first_month": "4"},
		}
		require.NoError(t, a.DB.Model(&paper{}).Create(&records).Error)
		require.Equal(t, []string{"7/2026/1", "7/2026/2", "7/2026/3"}, storedNos(a, &paper{}))

		err := a.DB.Model(&paper{}).Create(map[string]any{"tenant_id": 7, "branch": "a", "pattern": gorm.Expr("'{seq}'")}).Error
		apptest.RequireError(t, err, nil, "paper.No", "Pattern")
	})
}

func TestAssignReadsTheStructOverlaidWithWhatIsStored(t *testing.T) {
	cachedAndGapless(t, &bill{}, "s,format={.Region}/{.Letter}/{seq},scope=Quarter,manual", func(t *testing.T, a *apptest.App) {
		draft := bill{Day: 100, Kind: "stored"}
		a.Create(&draft)
		stale := bill{ID: draft.ID, Day: 1, Kind: "stale", Region: "north"}
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return a.Seq.Assign(tx, &stale) }))
		require.Equal(t, "north/STORED/1", stale.No)
		require.Positive(t, a.Row("s:s=2").Value)
	})
}

// hookedBill gets its settings in hooks.
type hookedBill struct {
	ID      int64
	Prefix  string
	Pattern string `gorm:"-"`
	Zone    string `gorm:"-"`
	No      string `gorm:"size:64"`
}

func (b *hookedBill) BeforeCreate(tx *gorm.DB) error {
	b.Prefix = "H"
	return b.AfterFind(tx)
}

func (b *hookedBill) AfterFind(*gorm.DB) error {
	b.Pattern, b.Zone = "P{seq}", "Pacific/Auckland"
	return nil
}

func TestHooksMaySetWhatATagReads(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for tag, want := range map[string]string{
			"s,format={.Prefix}-{seq}":       "H-1",
			"s,format=.Pattern":              "P1",
			"s,format={dd}-{seq},zone=.Zone": "26-1",
		} {
			b := afresh(a, t, &hookedBill{}, tag)
			b.Create(&hookedBill{})
			require.Equal(t, []string{want}, storedNos(b, &hookedBill{}))
			reports, err := b.Seq.Audit(b.DB, &hookedBill{})
			require.NoError(t, err)
			require.True(t, reports[0].OK(), "%+v", reports)
		}
	})
}

func TestSelectStoresWhatANumberWasMadeFrom(t *testing.T) {
	const tag = "s,format=.Pattern,fields=Prefix,scope=TenantID+Branch,reset=.Reset,fiscal=.FirstMonth,zone=.Zone"
	cachedAndGapless(t, &paper{}, tag, func(t *testing.T, a *apptest.App) {
		p := paper{TenantID: 7, Branch: "a", Prefix: "P", Pattern: "{.Prefix}-{fy}-{seq}", Reset: "yearly", FirstMonth: 4, Zone: "Asia/Tokyo"}
		require.NoError(t, a.DB.Select("No").Create(&p).Error)
		var stored paper
		require.NoError(t, a.DB.Take(&stored).Error)
		require.Equal(t, p, stored)
	})
}

func TestColumnDefaultsAreWhatATagReads(t *testing.T) {
	type form struct {
		ID      int64
		Prefix  string `gorm:"default:INV"`
		Pattern string `gorm:"default:{.Prefix}-{seq}"`
		Branch  string `gorm:"default:main"`
		No      string `gorm:"size:64"`
	}
	cachedAndGapless(t, &form{}, "s,format=.Pattern,fields=Prefix,scope=Branch", func(t *testing.T, a *apptest.App) {
		require.Equal(t, "s:s=main", rowNameOfNo(a, &form{}))
		a.Create(&form{})
		require.NoError(t, a.DB.Model(&form{}).Create(map[string]any{"no": ""}).Error)
		require.NoError(t, a.DB.Model(&form{}).Create(map[string]any{"prefix": ""}).Error)
		require.Equal(t, []string{"INV-1", "INV-2", "-3"}, storedNos(a, &form{}))
		reports, err := a.Seq.Audit(a.DB, &form{})
		require.NoError(t, err)
		require.True(t, reports[0].OK(), "%+v", reports)
	})
}

func TestValueThatTheInsertGeneratesIsNeverPrintedAsZero(t *testing.T) {
	type slip struct {
		ID     int64
		Early  int64  `seq:"early"`
		Late   int64  `seq:"late,gapless"`
		Second int64  `gorm:"autoCreateTime"`
		No     string `gorm:"size:64"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, name := range []string{"ID", "Late", "Second"} {
			b := afresh(a, t, &slip{}, "s,format={."+name+"}-{seq}")
			apptest.RequireError(t, b.DB.Create(&slip{}).Error, seqplugin.ErrInvalidTag, "slip.No", name, "Assign")
		}
		b := afresh(a, t, &slip{}, "s,format={.Early}-{seq}")
		b.Create(&slip{})
		require.Equal(t, []string{"1-1"}, storedNos(b, &slip{}))

		b, draft := afresh(a, t, &slip{}, "s,format={.ID}-{.Late}-{seq},manual"), slip{}
		b.Create(&draft)
		require.NoError(t, b.Seq.Assign(b.DB, &draft, "No"))
		require.Equal(t, fmt.Sprintf("%d-1-1", draft.ID), draft.No)
	})
}

func TestEmbeddedStructReadsItsOwnFieldsFirst(t *testing.T) {
	type Leg struct {
		Depot  string
		Prefix string `gorm:"-"`
		No     string `gorm:"size:32" seq:"leg,format={.Carrier}/{.Depot}/{.Prefix}/{seq},scope=Depot"`
	}
	type shipment struct {
		ID      int64
		Carrier string
		Depot   string
		Prefix  string
		Out     Leg  `gorm:"embedded;embeddedPrefix:out_"`
		Back    *Leg `gorm:"embedded;embeddedPrefix:back_"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := shipment{Carrier: "c", Depot: "outer", Prefix: "outer", Out: Leg{Depot: "x", Prefix: "inner"}, Back: &Leg{Depot: "y"}}
		a.Migrate(&s).Create(&s)
		require.Equal(t, "c/x/outer/1", s.Out.No, "its Prefix has no column of its own")
		require.Equal(t, "c/y/outer/1", s.Back.No)
	})
}

// Numbering is a base that models embed.
type Numbering struct {
	Kind string
	Zone string `gorm:"-"`
	No   string `gorm:"size:32" seq:"numbering,format={.Letter}/{dd}/{seq},zone=.Zone"`
}

func (n Numbering) Letter() string { return strings.ToUpper(n.Kind) }

type (
	plainLetter struct {
		ID int64
		Numbering
	}
	ownLetter struct {
		ID int64
		*Numbering
	}
	namedLetter struct {
		ID   int64
		Head Numbering `gorm:"embedded"`
	}
)

func (ownLetter) Letter() string { return "own" }

func TestEmbeddedStructLendsItsMethodsAndUnstoredFields(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		base := Numbering{Kind: "a", Zone: "Pacific/Auckland"}
		plain, own, empty, named := plainLetter{Numbering: base}, ownLetter{Numbering: apptest.Ptr(base)}, ownLetter{}, namedLetter{Head: base}
		a.Migrate(&plain, &own, &named)
		for _, record := range []any{&plain, &own, &empty, &named} {
			a.Create(record)
		}
		require.Equal(t, []string{"A/26/1", "own/26/2", "own/25/3", "A/26/4"}, []string{plain.No, own.No, empty.No, named.Head.No})
	})
}

// binaryID is a UUID that is stored as 16 bytes.
type binaryID [16]byte

func (id binaryID) Value() (driver.Value, error) { return id[:], nil }
func (binaryID) GormDataType() string            { return "bytes" }
func (id *binaryID) Scan(src any) error {
	stored, _ := src.([]byte)
	copy(id[:], stored)
	return nil
}

// textID is a UUID that is stored as text.
type textID [2]byte

func (id textID) Value() (driver.Value, error) { return fmt.Sprintf("%02x-%02x", id[0], id[1]), nil }
func (textID) GormDataType() string            { return "varchar(5)" }
func (id *textID) Scan(src any) error {
	_, err := fmt.Sscanf(fmt.Sprintf("%s", src), "%02x-%02x", &id[0], &id[1])
	return err
}

type scopeTypes struct {
	ID      int64
	Pointer *int64
	Null    sql.NullInt32
	Generic sql.Null[int64] `gorm:"type:bigint"`
	Binary  binaryID
	Bytes   []byte
	Text    textID
	No      string `gorm:"size:64"`
}

func TestScopesOfEveryTypeHaveGoldenRowNames(t *testing.T) {
	record := scopeTypes{
		Pointer: new(int64), Null: sql.NullInt32{Valid: true}, Generic: sql.Null[int64]{Valid: true},
		Binary: binaryID{0: 0xAB, 15: 1}, Bytes: []byte("A\x00"), Text: textID{0xAB, 1},
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, c := range []struct {
			scope, text string
			inMap       any
		}{
			{"Pointer", "0", record.Pointer},
			{"Null", "0", record.Null},
			{"Generic", "0", record.Generic},
			{"Binary", "ab000000000000000000000000000001", record.Binary[:]},
			{"Bytes", "4100", record.Bytes},
			{"Text", "ab-01", "ab-01"},
		} {
			t.Run(c.scope, func(t *testing.T) {
				b := afresh(a, t, &scopeTypes{}, "s,format={scope}/{seq},gapless,scope="+c.scope)
				b.Create(apptest.Ptr(record))
				require.NoError(t, b.DB.Model(&scopeTypes{}).Create(map[string]any{c.scope: c.inMap}).Error)
				require.Equal(t, []string{c.text + "/1", c.text + "/2"}, storedNos(b, &scopeTypes{}))
				reports, err := b.Seq.Audit(b.DB, &scopeTypes{})
				require.NoError(t, err)
				require.Len(t, reports, 1)
				require.Equal(t, "s:s="+c.text, reports[0].Row)
				require.Equal(t, []string{c.text}, reports[0].Scope)
				require.True(t, reports[0].OK())

				apptest.RequireError(t, b.DB.Create(&scopeTypes{}).Error, nil, "scopeTypes.No", c.scope, "set it")
			})
		}
	})
}

func TestBinaryScopeThatAMapSpellsAsTextIsRefused(t *testing.T) {
	cachedAndGapless(t, &scopeTypes{}, "s,format=N{seq},scope=Binary", func(t *testing.T, a *apptest.App) {
		err := a.DB.Model(&scopeTypes{}).Create(map[string]any{"Binary": "ab000000-0000-0000-0000-000000000001"}).Error
		apptest.RequireError(t, err, seqplugin.ErrInvalidTag, "scopeTypes.No", "Binary", "16 bytes")
	})
}

func TestLongCombinedScopesAreHashedAndStayApart(t *testing.T) {
	long := strings.Repeat("x", 100)
	cachedAndGapless(t, &paper{}, "s,format=N{seq},scope=Branch+Prefix", func(t *testing.T, a *apptest.App) {
		papers := []paper{{Branch: long, Prefix: "a"}, {Branch: long, Prefix: "b"}, {Branch: long, Prefix: "a"}}
		a.Create(papers)
		require.Equal(t, []string{"N1", "N1", "N2"}, storedNos(a, &paper{}))
		require.Equal(t, "s:s="+long[:61]+":h=2aed69134a72c401bd76f3be5eb325e7", rowNameOfNo(a, &papers[0]))
	})
}

func TestIntegerCountsInAFiscalYearOfSeveralScopes(t *testing.T) {
	type entry struct {
		ID       int64
		TenantID int64
		Book     string
		At       time.Time
		No       int32
	}
	cachedAndGapless(t, &entry{}, "s,scope=TenantID+Book,reset=yearly,fiscal=7,zone=Australia/Sydney,date=At", func(t *testing.T,
		a *apptest.App) {
		june, july := *utc("2026-06-30 13:59:59"), *utc("2026-06-30 14:00:00")
		a.Create([]entry{{TenantID: 1, Book: "a", At: june}, {TenantID: 1, Book: "a", At: july}, {TenantID: 1, Book: "a", At: june}})
		require.Equal(t, []string{"1", "1", "2"}, storedNos(a, &entry{}))
		reports, err := a.Seq.Audit(a.DB, &entry{})
		require.NoError(t, err)
		require.Len(t, reports, 2)
		require.Equal(t, []any{"2025", []string{"1", "a"}, int64(2)}, []any{reports[0].Period, reports[0].Scope, reports[0].Count})
	})
}
