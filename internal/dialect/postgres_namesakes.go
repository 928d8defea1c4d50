package dialect

import (
	"context"
	"database/sql"
)

// postgresNamesakes leaves out a schema with records of its own under that name,
// since an app that finds the sequence table there finds those too.
const postgresNamesakes = `SELECT format('%I.%I', n.nspname, c.relname),
	has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
FROM pg_class own JOIN pg_class c ON c.relname = own.relname AND c.oid <> own.oid AND c.relkind IN ('r', 'p') AND c.relpersistence = 'p'
JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = $2
WHERE own.oid = to_regclass($1) AND (n.nspname = $3 OR NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = $4))`

func (*postgres) Namesakes(ctx context.Context, conn Conn, sequences, nameColumn, records string) (all []Namesake, err error) {
	schema, table := SplitTable(records)
	err = Each(ctx, conn, postgresNamesakes, []any{sequences, nameColumn, schema, table}, func(rows *sql.Rows) error {
		var n Namesake
		err := rows.Scan(&n.Name, &n.Readable)
		all = append(all, n)
		return err
	})
	return all, err
}

func (*postgres) TakeTurn(ctx context.Context, tx Conn) error {
	_, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtext('seqplugin: start a sequence'))")
	return err
}
