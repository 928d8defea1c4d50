package upsert

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
	"github.com/seqplugin/seqplugin/tests/testkit/testdb"
)

// Visitor has nothing to read back but its key.
type Visitor struct {
	ID     int64  `gorm:"autoIncrement:false" seq:"visitor_id"`
	Email  string `gorm:"size:64;uniqueIndex"`
	Visits int64
}

const aboutInsertIDs = "its insert ids"

func settingVisits(value any) clause.OnConflict {
	return clause.OnConflict{DoUpdates: clause.Assignments(map[string]any{"visits": value})}
}

var countingVisits = settingVisits(gorm.Expr("visits + 1"))

// requireStoredKey upserts one visitor, and checks the key that it gets.
func requireStoredKey(t *testing.T, db *gorm.DB, conflict clause.OnConflict, email string) {
	t.Helper()
	visitor := Visitor{Email: email}
	require.NoError(t, db.Clauses(conflict).Create(&visitor).Error)
	var stored Visitor
	require.NoError(t, db.Take(&stored, "email = ?", email).Error)
	require.Equal(t, stored.ID, visitor.ID, email)
}

func TestOneUpsertThatHitsSendsOnlyTheInsert(t *testing.T) {
	direct := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, aboutInsertIDs)).Migrate(&Visitor{})
	a, link := direct.ViaRelay(apptest.Unprepared(direct.Server))
	first := Visitor{Email: "ann"}
	require.NoError(t, a.DB.Clauses(countingVisits).Create(&first).Error)

	for _, conflict := range []clause.OnConflict{countingVisits, apptest.DoNothing} {
		link.ForgetRequests()
		again := Visitor{Email: "ann"}
		require.NoError(t, a.DB.Clauses(conflict).Create(&again).Error)
		require.Equal(t, first.ID, again.ID)
		require.Equal(t, 1, link.Requests("visitors"))
	}
}

func TestOneUpsertGetsTheStoredKeyWhateverTheInsertID(t *testing.T) {
	const (
		serial  = "ALTER TABLE visitors ADD serial_no bigint AUTO_INCREMENT UNIQUE"
		trigger = "CREATE TRIGGER on_visit "
		each    = " ON visitors FOR EACH ROW "
	)
	for name, changes := range map[string][]string{
		"plain table":            nil,
		"another serial column":  {serial},
		"hidden by a trigger":    {trigger + "AFTER UPDATE" + each + "SET @seen = 1"},
		"replaced by the serial": {serial, trigger + "AFTER UPDATE" + each + "SET @seen = 1"},
		"set by a trigger":       {trigger + "BEFORE INSERT" + each + "SET @seen = LAST_INSERT_ID(77)"},
		"key moved by a trigger": {trigger + "BEFORE UPDATE" + each + "SET NEW.id = OLD.id - 1000"},
	} {
		t.Run(name, func(t *testing.T) {
			server := testdb.NewOnly(t, testdb.MySQL, aboutInsertIDs)
			direct := apptest.On(t, server).Migrate(&Visitor{})
			direct.Exec("INSERT INTO visitors VALUES (5000, 'ann', 0), (-3, 'negative', 0), (?, 'high', 0)", int64(1<<62+1))
			for _, change := range changes {
				direct.Exec(change)
			}
			for _, foundRows := range []string{"false", "true"} {
				dsn := server.DSN("clientFoundRows=" + foundRows)
				a := apptest.Via(t, server, dsn).LimitToOneConnection()
				for _, conflict := range []clause.OnConflict{countingVisits, apptest.DoNothing, settingVisits(gorm.Expr("LAST_INSERT_ID(-5) > 0"))} {
					for _, email := range []string{"ann", "ANN", "new " + foundRows, "negative", "high"} {
						requireStoredKey(t, a.DB, conflict, email)
					}
				}
			}
		})
	}
}

func TestOneUpsertLeavesTheLastInsertIDOfTheAppsTransaction(t *testing.T) {
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, aboutInsertIDs)).Migrate(&Visitor{})
	a.Create(&Visitor{Email: "ann"})
	require.NoError(t, a.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Exec("DO LAST_INSERT_ID(77)").Error)
		requireStoredKey(t, tx, countingVisits, "ann")
		var last uint64
		require.NoError(t, tx.Raw("SELECT LAST_INSERT_ID()").Scan(&last).Error)
		require.EqualValues(t, 77, last)
		return nil
	}))
}

func TestOneUpsertThatGORMNeverSendsIsRolledBack(t *testing.T) {
	a := apptest.On(t, testdb.NewOnly(t, testdb.MySQL, aboutInsertIDs)).Migrate(&Visitor{})
	refusal := gorm.Expr("?", refusedValue{})
	require.ErrorIs(t, a.DB.Clauses(settingVisits(refusal)).Create(&Visitor{Email: "ann"}).Error, gorm.ErrInvalidValue)
	pool, err := a.DB.DB()
	require.NoError(t, err)
	require.Zero(t, pool.Stats().InUse)
}

// refusedValue fails while GORM writes the statement.
type refusedValue struct{}

func (refusedValue) Build(builder clause.Builder) { _ = builder.AddError(gorm.ErrInvalidValue) }
