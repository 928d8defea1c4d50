package dialect

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"
	"time"
)

const (
	postgresColumns = `SELECT format('%I.%I', n.nspname, c.relname), c.relkind = 'v', c.relispartition, c.relpersistence = 'p', row_security_active(c.oid),
	a.attname, format_type(coalesce(nullif(t.typbasetype, 0), t.oid), greatest(a.atttypmod, t.typtypmod)), a.attidentity = 'a',
	NOT has_column_privilege(c.oid, a.attnum, 'SELECT')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped JOIN pg_type t ON t.oid = a.atttypid
WHERE c.oid = to_regclass($1)`

	// An exclusion constraint stops an insert too, but like an expression it cannot be looked up.
	postgresKeys = `SELECT c.relname, i.indisunique OR i.indisexclusion, i.indisprimary, to_jsonb(i) @> '{"indnullsnotdistinct": true}',
	coalesce(pg_get_expr(i.indpred, i.indrelid), ''), coalesce(a.attname, ''),
	array_to_json(ARRAY(SELECT p.relname FROM pg_partition_tree(i.indexrelid) t JOIN pg_class p ON p.oid = t.relid WHERE t.isleaf))::text
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place)
LEFT JOIN pg_attribute a ON a.attrelid = to_regclass($1) AND a.attnum = k.attnum AND NOT i.indisexclusion
WHERE i.indrelid = to_regclass($1) AND i.indisready AND k.place <= i.indnkeyatts
	AND (i.indisunique OR i.indisexclusion OR i.indisvalid AND pg_indexam_has_property(c.relam, 'can_order'))
ORDER BY NOT i.indisprimary, i.indexrelid, k.place`
)

func (*postgres) Describe(ctx context.Context, conn Conn, table string) (*Table, error) {
	t := &Table{Columns: map[string]Column{}, RollsBack: true}
	err := Each(ctx, conn, postgresColumns, []any{tableName.FindString(table)}, func(rows *sql.Rows) error {
		var name, sqlType string
		var column Column
		err := rows.Scan(&t.Name, &t.View, &t.Partition, &t.Durable, &t.Guarded, &name, &sqlType, &column.AlwaysGenerated, &column.Denied)
		column.Capacity = MaxOfType(sqlType)
		column.Length = LengthOfType(sqlType)
		column.Respell = respellOf(sqlType)
		column.Date = sqlType == "date"
		column.DropsZone = strings.HasPrefix(sqlType, "timestamp") && strings.HasSuffix(sqlType, "without time zone")
		precision := precisionOf(sqlType, 0)
		if precision > time.Microsecond { // the drivers cut off the rest
			column.Rounds = precision
		}
		t.Columns[strings.ToLower(name)] = column
		return err
	})
	if err != nil || len(t.Columns) == 0 {
		return nil, err
	}
	if err := noteSentZone(ctx, conn, t); err != nil {
		return nil, err
	}
	return t, Each(ctx, conn, postgresKeys, []any{t.Name}, func(rows *sql.Rows) error {
		var key Key
		var unique bool
		var column, partitions string
		if err := rows.Scan(&key.Name, &unique, &key.Primary, &key.NullsMatch, &key.Where, &column, &partitions); err != nil {
			return err
		}
		err := json.Unmarshal([]byte(partitions), &key.Partitions)
		t.addKeyColumn(key, unique, column)
		return err
	})
}

// noteSentZone finds out whether the driver sends times in UTC, as pgx does when it
// prepares nothing. A column without a zone then keeps that clock, and so the instant.
func noteSentZone(ctx context.Context, conn Conn, t *Table) error {
	matters := false
	for _, column := range t.Columns {
		matters = matters || column.Date || column.DropsZone
	}
	if !matters {
		return nil
	}
	noonInTheEast := time.Date(2000, 1, 1, 12, 0, 0, 0, time.FixedZone("", 60*60))
	var inUTC bool
	_, err := One(ctx, conn, "SELECT $1::timestamp = '2000-01-01 11:00'", []any{noonInTheEast}, &inUTC)
	if !inUTC {
		return err
	}
	for name, column := range t.Columns {
		column.Zone, column.DropsZone = time.UTC, false
		t.Columns[name] = column
	}
	return nil
}

// CreateTable takes a lock, because concurrent CREATE TABLE statements fail even with IF NOT EXISTS.
func (p *postgres) CreateTable(ctx context.Context, conn Conn, table, columns string) error {
	return Transact(ctx, conn, p.Traits(), func() error {
		_, err := conn.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtext('seqplugin: create table'))")
		if err == nil {
			_, err = conn.ExecContext(ctx, createTable(table, columns))
		}
		return err
	})
}

func (*postgres) Location(ctx context.Context, conn Conn, _ bool) (location string, err error) {
	_, err = One(ctx, conn, "SELECT concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), current_database())", nil, &location)
	return location, err
}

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
	// The sequence has not been called since it was created or restarted. Only a read of it tells where it stands.
	var next int64
	_, err = One(ctx, conn, "SELECT last_value + is_called::int FROM "+sequence, nil, &next)
	return Issued{Last: next - 1}, err
}

// postgresNamesakes leaves out a schema that has its own table of the records' name,
// since an app that finds the sequence table there numbers those other records.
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

func (*postgres) HidesRecords(ctx context.Context, conn Conn, table string) (hides bool, err error) {
	_, err = One(ctx, conn, postgresHides, []any{tableName.FindString(table)}, &hides)
	return hides, err
}
