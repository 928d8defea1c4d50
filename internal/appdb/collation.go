package appdb

import (
	"fmt"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

type columnKey struct {
	tableKey
	column string
}

// IgnoresCase reports whether a and A are one value in the table's column. The server is
// asked until it says no.
func (t Target) IgnoresCase(column string) (bool, error) {
	key := columnKey{t.key(), column}
	if _, known := t.App.keepingCase.Load(key); known {
		return false, nil
	}
	if err := t.ReserveWrite(); err != nil {
		return false, err
	}
	ctx, cancel := t.WithTimeout()
	defer cancel()
	ignores, err := dialect.IgnoresCase(ctx, t.Dialect(), t.Conn(), key.table, t.DB.Statement.Quote(column))
	if err != nil {
		return false, fmt.Errorf("seqplugin: asking about column %s of %s: %w; check the database and try again", column, key.table, err)
	}
	if !ignores {
		t.App.keepingCase.Store(key, true)
	}
	return ignores, nil
}
