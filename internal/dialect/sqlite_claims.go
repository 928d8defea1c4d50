package dialect

import (
	"context"
	"database/sql"
)

func (sqlite) OpenPool(app Source) (*sql.DB, bool, error) {
	if app.Pool == nil {
		return nil, false, errWrappedPool
	}
	return app.Pool, false, nil
}

func (sqlite) Update(ctx context.Context, conn Conn, u Update) (int64, int64, error) {
	changed, err := rowsChanged(conn.ExecContext(ctx, u.statement(u.NewValue)))
	return 0, changed, err
}
