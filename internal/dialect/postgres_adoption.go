package dialect

import (
	"context"
	"database/sql"
	"strings"
)

// postgresSequence finds the rising sequence that a column owns, or that its default calls.
const postgresSequence = `SELECT format('%s.%I', s.relnamespace::regnamespace, s.relname), q.seqstart, q.seqincrement,
	has_schema_privilege(s.relnamespace, 'USAGE') AND has_sequence_privilege(s.oid, 'SELECT'),
	CASE WHEN has_sequence_privilege(s.oid, 'SELECT, USAGE') THEN pg_sequence_last_value(s.oid) END
FROM pg_attribute a, pg_sequence q JOIN pg_class s ON s.oid = q.seqrelid
WHERE a.attrelid = to_regclass($1) AND lower(a.attname) = $2 AND q.seqincrement > 0 AND s.oid IN (
	SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjid = a.attrelid AND refobjsubid = a.attnum
	UNION ALL SELECT refobjid FROM pg_attrdef f JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = f.oid
	WHERE f.adrelid = a.attrelid AND f.adnum = a.attnum) LIMIT 1`

func (*postgres) Issued(ctx context.Context, conn Conn, table, column string) (Issued, error) {
	var sequence string
	var start, increment int64
	var readable bool
	var last sql.NullInt64
	args := []any{tableName.FindString(table), strings.ToLower(column)}
	found, err := One(ctx, conn, postgresSequence, args, &sequence, &start, &increment, &readable, &last)
	switch {
	case !found:
		return Issued{}, err
	case last.Valid:
		return Issued{Last: max(last.Int64, last.Int64+increment-1)}, nil // the sum may overflow
	case !readable:
		return Issued{Last: start - 1, Denied: "sequence " + sequence}, nil
	}
	// It has not been called since it was created or restarted, and only the sequence itself tells where.
	var next int64
	_, err = One(ctx, conn, "SELECT last_value + is_called::int FROM "+sequence, nil, &next)
	return Issued{Last: next - 1}, err
}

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

// postgresHides looks at a table, or at the tables that a view reads. A table that has
// never held a record has no pages, in itself or in its partitions, and so hides nothing.
const postgresHides = `SELECT EXISTS (SELECT FROM pg_class c WHERE oid = ANY(to_regclass($1)::oid || ARRAY(
	SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid WHERE ev_class = to_regclass($1)))
AND CASE WHEN row_security_active(oid) THEN pg_relation_size(oid) > 0 OR relkind = 'r' AND relhassubclass OR EXISTS (
	SELECT FROM pg_partition_tree(c.oid) JOIN pg_class p ON p.oid = relid WHERE p.relkind = 'f' OR pg_relation_size(relid) > 0) END)`

func (*postgres) hidesRecords(ctx context.Context, conn Conn, table string) (hides bool, err error) {
	_, err = One(ctx, conn, postgresHides, []any{tableName.FindString(table)}, &hides)
	return hides, err
}
