package dialect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrCommitsApart is the refusal of CommitTogether.
var ErrCommitsApart = errors.New("could commit apart")

// CommitTogether matters on Vitess, which by default commits shard by shard.
func (m *mysql) CommitTogether(ctx context.Context, tx Conn, sequences, records string) error {
	if !m.vitess.Load() {
		return nil
	}
	if records == "" {
		var mode string
		if _, err := One(ctx, tx, "SELECT @@transaction_mode", nil, &mode); err != nil || strings.EqualFold(mode, "single") {
			return err
		}
		return fmt.Errorf("on Vitess the shards of this transaction %w; put transaction_mode='single' in the DSN", ErrCommitsApart)
	}
	var plan string
	if _, err := One(ctx, tx, "VEXPLAIN PLAN SELECT 1 FROM "+sequences+" AS a, "+records+" AS b", nil, &plan); err != nil {
		return err
	}
	if strings.Count(plan, `"OperatorType"`) == 1 && strings.Contains(plan, `"Unsharded"`) {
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
