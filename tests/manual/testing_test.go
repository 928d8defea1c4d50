package manual

import (
	"testing"

	"github.com/DATA-DOG/go-sqlmock"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
)

func TestCallbackStandsInForThePluginOnAMockedDriver(t *testing.T) {
	type Order struct {
		ID int64  `gorm:"primaryKey;autoIncrement:false" seq:"order_id"`
		No string `seq:"order_no,format=SO-{seq:6}"`
	}
	pool, mock, openErr := sqlmock.New()
	require.NoError(t, openErr)
	defer pool.Close()
	db, openErr := gorm.Open(mysql.New(mysql.Config{Conn: pool, SkipInitializeWithVersion: true}))
	require.NoError(t, openErr)

	// From docs/testing.md:
	err := db.Callback().Create().Before("gorm:create").Register("test:numbers", func(db *gorm.DB) {
		if order, ok := db.Statement.Dest.(*Order); ok {
			order.ID, order.No = 1, "SO-000001"
		}
	})
	// End of the page's code.
	require.NoError(t, err)

	mock.ExpectBegin()
	mock.ExpectExec("INSERT INTO `orders`").WithArgs(1, "SO-000001").WillReturnResult(sqlmock.NewResult(0, 1))
	mock.ExpectCommit()
	require.NoError(t, db.Create(&Order{}).Error)
	require.NoError(t, mock.ExpectationsWereMet())
}
