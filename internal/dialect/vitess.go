package dialect

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// askIfVitess goes by a variable that only Vitess has, since it can be told to report any version.
func (m *mysql) askIfVitess(ctx context.Context, conn Conn) error {
	_, err := One(ctx, conn, "SELECT @@ddl_strategy", nil, new(sql.NullString))
	if mysqlCode(err) != 0 {
		return nil
	}
	if err == nil {
		m.vitess.Store(true)
	}
	return err
}

// commitTogether matters on Vitess, which by default commits shard by shard.
func (m *mysql) commitTogether(ctx context.Context, tx Conn, sequences, records string) error {
	switch {
	case !m.vitess.Load():
		return nil
	case records == "":
		return requireOneShard(ctx, tx)
	default:
		return requireOneKeyspace(ctx, tx, sequences, records)
	}
}

// requireOneShard refuses a transaction that is allowed to span shards.
func requireOneShard(ctx context.Context, tx Conn) error {
	var mode string
	if _, err := One(ctx, tx, "SELECT @@transaction_mode", nil, &mode); err != nil {
		return err
	}
	if strings.EqualFold(mode, "single") {
		return nil
	}
	return fmt.Errorf("on Vitess the shards of this transaction %w; put transaction_mode='single' in the DSN", ErrCommitsApart)
}

// requireOneKeyspace refuses two tables that the router would not join in one unsharded keyspace.
func requireOneKeyspace(ctx context.Context, tx Conn, sequences, records string) error {
	var plan string
	if _, err := One(ctx, tx, "VEXPLAIN PLAN SELECT 1 FROM "+sequences+" AS a, "+records+" AS b", nil, &plan); err != nil {
		return err
	}
	oneRoute := strings.Count(plan, `"OperatorType"`) == 1
	if oneRoute && strings.Contains(plan, `"Unsharded"`) {
		return nil
	}
	return fmt.Errorf("on Vitess %s and %s %w; keep both in one unsharded keyspace, or remove gapless", sequences, records, ErrCommitsApart)
}

// vitessLocation names the cluster by its primaries. A server's own variables
// would not do, as the router reads them from a shard that it picks at random.
func vitessLocation(ctx context.Context, conn Conn, serverSuffices bool) (string, error) {
	var parts []string
	err := Each(ctx, conn, "SHOW VITESS_TABLETS", nil, func(rows *sql.Rows) error {
		var ignored, role, alias, host, primarySince string
		err := rows.Scan(&ignored, &ignored, &ignored, &role, &ignored, &alias, &host, &primarySince)
		if role == "PRIMARY" {
			parts = append(parts, alias+" "+host+" "+primarySince)
		}
		return err
	})
	slices.Sort(parts)
	var keyspace sql.NullString
	if err == nil && !serverSuffices {
		_, err = One(ctx, conn, "SELECT DATABASE()", nil, &keyspace)
	}
	return strings.Join(append(parts, keyspace.String), "/"), err
}
