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
