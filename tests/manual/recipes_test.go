package manual

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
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

type Parcel struct {
	ID      int64
	No      string `gorm:"size:16;uniqueIndex" seq:"parcel,format=P{seq:6},gapless"`
	Barcode string
}

func (p *Parcel) AfterCreate(tx *gorm.DB) error {
	p.Barcode = "*" + p.No + "*"
	return tx.Model(p).UpdateColumn("barcode", p.Barcode).Error
}

// End of the page's code.

func TestValueIsDerivedFromAGaplessNumber(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		parcels := make([]Parcel, 2)
		a.Migrate(&Parcel{}).Create(&parcels)

		var stored []Parcel
		require.NoError(t, a.DB.Order("id").Find(&stored).Error)
		require.Equal(t, []Parcel{{1, "P000001", "*P000001*"}, {2, "P000002", "*P000002*"}}, stored)
		require.Equal(t, stored, parcels)
	})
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
