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
		column.Respell = RespellOf(sqlType)
		column.Date = sqlType == "date"
		column.DropsZone = strings.HasPrefix(sqlType, "timestamp") && strings.HasSuffix(sqlType, "without time zone")
		precision := PrecisionOf(sqlType, 0)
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
