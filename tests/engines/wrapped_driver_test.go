package engines

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestEveryCallWorksThroughADriverThatHidesColumnTypes(t *testing.T) {
	direct := apptest.OnServer(t)
	dialector := mysql.New(mysql.Config{DriverName: "opaque mysql", DSN: direct.Server.DSN()})
	if direct.OnPostgres() {
		dialector = postgres.New(postgres.Config{DriverName: "opaque pgx", DSN: direct.Server.DSN()})
	}
	requireEveryCallWorks(t, direct, apptest.Open(t, dialector, &gorm.Config{}))
}

func init() {
	sql.Register("opaque mysql", opaqueDriver{&mysqldriver.MySQLDriver{}})
	sql.Register("opaque pgx", opaqueDriver{stdlib.GetDefaultDriver()})
}

// opaqueDriver passes on only the methods that a tracing wrapper must have.
type opaqueDriver struct{ driver.Driver }

func (d opaqueDriver) Open(dsn string) (driver.Conn, error) {
	conn, err := d.Driver.Open(dsn)
	if err != nil {
		return nil, err
	}
	return opaqueConn{conn.(contextConn)}, nil
}

type contextConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
}

type contextStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type (
	opaqueConn struct{ contextConn }
	opaqueStmt struct{ contextStmt }
	opaqueRows struct{ driver.Rows }
)

func (c opaqueConn) Prepare(query string) (driver.Stmt, error) {
	stmt, err := c.contextConn.Prepare(query)
	if err != nil {
		return nil, err
	}
	return opaqueStmt{stmt.(contextStmt)}, nil
}

func (c opaqueConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := c.contextConn.QueryContext(ctx, query, args)
	return opaqueRows{rows}, err
}

func (s opaqueStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.contextStmt.QueryContext(ctx, args)
	return opaqueRows{rows}, err
}
