package manual

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// From docs/cookbook.md:

type Ticket struct {
	ID        int64
	ProjectID int64   `gorm:"uniqueIndex:project_no"`
	No        *string `gorm:"size:16;uniqueIndex:project_no" seq:"ticket,format=T-{seq},scope=ProjectID,gapless"`
}

func move(tx *gorm.DB, seq *seqplugin.Plugin, ticket *Ticket, project int64) error {
	err := tx.Model(ticket).Updates(map[string]any{"project_id": project, "no": nil}).Error
	if err != nil {
		return err
	}
	return seq.Assign(tx, ticket, "No")
}

// End of the page's code.

func TestTicketThatMovesGetsANumberOfItsNewProject(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		tickets := []Ticket{{ProjectID: 1}, {ProjectID: 2}, {ProjectID: 2}}
		a.Migrate(&Ticket{}).Create(&tickets)

		moved := &tickets[0]
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return move(tx, a.Seq, moved, 2) }))
		var stored Ticket
		require.NoError(t, a.DB.Take(&stored, moved.ID).Error)
		require.Equal(t, Ticket{ID: moved.ID, ProjectID: 2, No: apptest.Ptr("T-3")}, stored)
		require.Equal(t, stored, *moved)
		require.Equal(t, [][2]int64{{1, 1}}, a.Audit(a.DB, &Ticket{})[0].Missing)
	})
}

// From docs/cookbook.md:

type Sale struct {
	TillID int64 `gorm:"primaryKey;autoIncrement:false"`
	No     int64 `gorm:"primaryKey;autoIncrement:false" seq:"sale,scope=TillID,gapless"`
}

func upload(tx *gorm.DB, seq *seqplugin.Plugin, till int64, sales []Sale) error {
	if err := tx.Clauses(seqplugin.AllowPreset(), clause.OnConflict{DoNothing: true}).Create(&sales).Error; err != nil {
		return err
	}
	return seq.Sync(tx.Where("till_id = ?", till), &Sale{})
}

// End of the page's code.

func TestTillNumbersOfflineAndTheServerFindsWhatIsMissing(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, server *apptest.App) {
		server.Migrate(&Sale{})
		sales := slices.Repeat([]Sale{{TillID: 3}}, 4)
		apptest.OnSQLite(t).Migrate(&Sale{}).Create(&sales)
		send := func(sales []Sale) []seqplugin.Report {
			require.NoError(t, server.DB.Transaction(func(tx *gorm.DB) error { return upload(tx, server.Seq, 3, sales) }))
			return server.Audit(server.DB, &Sale{})
		}

		require.Equal(t, [][2]int64{{1, 2}}, send(sales[2:])[0].Missing)
		apptest.RequireAllOK(t, send(sales))
		require.EqualValues(t, 4, server.Count(&Sale{}))
	})
}

// From docs/cookbook.md:

type Delivery struct {
	ID      int64
	Counter int64  `gorm:"uniqueIndex" seq:"delivery,gapless"`
	No      string `gorm:"size:32;uniqueIndex" seq:".Counter,format=D-{seq:4}"` // leave it blank to get D-0001
}

// End of the page's code.

func TestNumberThatTheUserTypesOverIsKept(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		require.Equal(t, "D-0001", a.Migrate(&Delivery{}).PeekAt(a.DB, &Delivery{}, "No"))
		deliveries := []Delivery{{}, {No: "Special 7"}, {}}
		a.Create(&deliveries)
		require.NoError(t, a.DB.Model(&deliveries[0]).Update("no", "D-0001a").Error)

		var stored []Delivery
		require.NoError(t, a.DB.Order("id").Find(&stored).Error)
		require.Equal(t, []Delivery{{1, 1, "D-0001a"}, {2, 2, "Special 7"}, {3, 3, "D-0003"}}, stored)
		apptest.RequireAllOK(t, a.Audit(a.DB, &Delivery{}))
	})
}

func TestTypedNumberThatLiesAheadCostsOneRetryAtMost(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Delivery{}).Create(&Delivery{No: "D-0002"})
		var next Delivery
		if err := a.DB.Create(&next).Error; err != nil {
			require.ErrorIs(t, err, seqplugin.ErrRegressed)
			a.Create(&next)
		}
		require.Equal(t, "D-0003", next.No)
	})
}

// From docs/cookbook.md:

type Contract struct {
	ID          int64
	No          string       `gorm:"size:16;uniqueIndex" seq:"contract,format=INV-{seq},gapless"`
	Instalments []Instalment `gorm:"foreignKey:ContractNo;references:No"`
}

type Instalment struct {
	ID         int64
	ContractNo string `gorm:"size:16"`
	No         string `gorm:"size:24;uniqueIndex" seq:"instalment,format={scope}/{seq},scope=ContractNo,gapless"`
}

// End of the page's code.

func TestNestedCreateGivesSubNumbers(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		contracts := []Contract{{Instalments: make([]Instalment, 2)}, {Instalments: make([]Instalment, 1)}}
		a.Migrate(&Contract{}, &Instalment{}).Create(&contracts)
		a.Create(&Instalment{ContractNo: "INV-1"})

		var stored []string
		require.NoError(t, a.DB.Model(&Instalment{}).Order("id").Pluck("no", &stored).Error)
		require.Equal(t, []string{"INV-1/1", "INV-1/2", "INV-2/1", "INV-1/3"}, stored)
		require.Equal(t, "INV-1/2", contracts[0].Instalments[1].No)
		apptest.RequireAllOK(t, a.Audit(a.DB, &Contract{}, &Instalment{}))
	})
}

// From docs/cookbook.md:

type Visit struct {
	ID      int64
	Day     time.Time `gorm:"type:date;uniqueIndex:day_turn"`
	Turn    int64     `gorm:"uniqueIndex:day_turn" seq:"queue,reset=daily,date=Day,gapless"`
	Display string    `gorm:"size:8" seq:".Turn,format=A{seq:3},cycle"`
}

// End of the page's code.

func TestQueueNumberStartsAgainEachDay(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		today := apptest.Christmas
		visits := []Visit{{Day: today}, {Day: today}, {Day: today.AddDate(0, 0, 1)}}
		a.Migrate(&Visit{}).Create(&visits)
		a.AnotherProcess().Create(&Visit{Day: today.AddDate(0, 0, 1)})

		var stored []string
		require.NoError(t, a.DB.Model(&Visit{}).Order("id").Pluck("display", &stored).Error)
		require.Equal(t, []string{"A001", "A002", "A001", "A002"}, stored)
		apptest.RequireAllOK(t, a.Audit(a.DB, &Visit{}))
	})
}

// From docs/cookbook.md:

type Memo struct {
	ID     int64
	Tenant string `gorm:"-"`
	No     string `gorm:"size:16;unique" seq:"memo,format=M-{seq:3},scope=Tenant,gapless"`
}

func createMemo(db *gorm.DB, memo *Memo) error {
	return db.Table(memo.Tenant + ".memos").Create(memo).Error
}

// End of the page's code.

func TestEachTenantsSchemaHasItsOwnCount(t *testing.T) {
	a := apptest.On(t, testdb.NewOnly(t, testdb.Postgres, "schemas within one database"))
	require.NoError(t, a.Seq.Setup(t.Context(), &Memo{}))
	for _, tenant := range []string{"acme", "globex"} {
		a.Exec("CREATE SCHEMA " + tenant)
		require.NoError(t, a.DB.Table(tenant+".memos").AutoMigrate(&Memo{}))
	}
	a.Exec("INSERT INTO globex.memos (no) VALUES ('M-041')")

	var numbers []string
	for _, tenant := range []string{"acme", "globex", "acme"} {
		memo := Memo{Tenant: tenant}
		require.NoError(t, createMemo(a.DB, &memo))
		numbers = append(numbers, memo.No)
	}
	require.Equal(t, []string{"M-001", "M-042", "M-002"}, numbers)
}

// From docs/cookbook.md:

type Permit struct{ ID, FirstNo, LastNo int64 }

type Receipt struct {
	ID       int64
	PermitID int64 `gorm:"uniqueIndex:permit_no"`
	No       int64 `gorm:"uniqueIndex:permit_no" seq:"receipt,scope=PermitID,gapless"`
}

func register(tx *gorm.DB, seq *seqplugin.Plugin, permit *Permit) error {
	if err := tx.Create(permit).Error; err != nil {
		return err
	}
	return seq.SetNext(tx, &Receipt{PermitID: permit.ID}, "No", permit.FirstNo)
}

func (r *Receipt) AfterCreate(tx *gorm.DB) error {
	err := tx.Take(&Permit{}, "id = ? AND ? BETWEEN first_no AND last_no", r.PermitID, r.No).Error
	if errors.Is(err, gorm.ErrRecordNotFound) {
		return errors.New("no permit covers this number")
	}
	return err
}

// End of the page's code.

func TestReceiptsStayWithinTheirPermit(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Permit{}, &Receipt{})
		require.ErrorContains(t, a.DB.Create(&Receipt{PermitID: 5}).Error, "no permit")

		permit := Permit{ID: 5, FirstNo: 501, LastNo: 502}
		require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error { return register(tx, a.Seq, &permit) }))
		receipts := []Receipt{{PermitID: 5}, {PermitID: 5}}
		a.Create(&receipts)
		require.Equal(t, []int64{501, 502}, []int64{receipts[0].No, receipts[1].No})

		require.ErrorContains(t, a.DB.Create(&Receipt{PermitID: 5}).Error, "no permit")
		apptest.RequireAllOK(t, a.Audit(a.DB, &Receipt{}))
	})
}
