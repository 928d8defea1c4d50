package store

import (
	"context"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// SameDatabase reports whether conn sees the table that the claim pool sees.
// With wholeDatabase, a name that includes its database is not enough for that.
func (r Runner) SameDatabase(ctx context.Context, conn dialect.Conn, wholeDatabase bool) (bool, error) {
	engine, ok := r.dialect.(dialect.Locator)
	if !ok {
		return true, nil
	}
	serverSuffices := !wholeDatabase && strings.Contains(r.config.Table, ".")
	locate := func(view Runner) (location string, err error) {
		err = view.Connect(ctx, "", func(ctx context.Context, conn dialect.Conn) error {
			location, err = engine.Location(ctx, conn, serverSuffices)
			return err
		})
		return location, err
	}
	apps, err := locate(r.On(conn))
	if err != nil {
		return false, err
	}
	pools, err := locate(r.On(nil))
	return err == nil && apps == pools, err
}
