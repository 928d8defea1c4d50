package dialect

import (
	"context"
	"database/sql"
	"slices"
)

// The catalog is walked one step a query. A recursive query would be estimated as so
// costly that the server compiles it, which takes seconds.
const (
	// givenOIDs is true of the relations that a step starts from.
	givenOIDs = " = ANY($1::text::oid[])"

	// viewReads joins each view v to the relations d.refobjid that it reads.
	viewReads = `pg_class v JOIN pg_rewrite r ON r.ev_class = v.oid AND v.relkind = 'v' AND r.ev_type = '1'
	JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
	AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> v.oid`
	toSources  = "SELECT d.refobjid::text FROM " + viewReads + " WHERE v.oid" + givenOIDs
	toChildren = "SELECT inhrelid::text FROM pg_inherits WHERE inhparent" + givenOIDs

	// A part is a partition, or a view that takes inserts and reads the column $2.
	partitions = "pg_inherits JOIN pg_class p ON p.oid = inhrelid AND p.relispartition"
	partViews  = viewReads + " JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid AND a.attname = $2"
	insertable = "pg_relation_is_updatable(v.oid, true) & 8 > 0" // in the select list, so that it opens no other view
	toWholes   = "SELECT inhparent::text FROM " + partitions + " WHERE inhrelid" + givenOIDs +
		" UNION SELECT CASE WHEN " + insertable + " THEN d.refobjid::text END FROM " + partViews + " WHERE v.oid" + givenOIDs
	toParts = "SELECT inhrelid::text FROM " + partitions + " WHERE inhparent" + givenOIDs +
		" UNION SELECT CASE WHEN " + insertable + " THEN v.oid::text END FROM " + partViews + " WHERE d.refobjid" + givenOIDs
)

// selectOIDs runs a query about some relations, and returns those that it selects.
func selectOIDs(ctx context.Context, conn Conn, query string, given []string, args ...any) (oids []string, err error) {
	err = Each(ctx, conn, query, append([]any{array(given)}, args...), func(rows *sql.Rows) error {
		var oid sql.NullString
		err := rows.Scan(&oid)
		if oid.Valid {
			oids = append(oids, oid.String)
		}
		return err
	})
	return oids, err
}

// walk returns the relations in from, and all to which steps lead from them.
func walk(ctx context.Context, conn Conn, step string, from []string, args ...any) ([]string, error) {
	var all []string
	for len(from) > 0 {
		all = append(all, from...)
		next, err := selectOIDs(ctx, conn, step, from, args...)
		if err != nil {
			return nil, err
		}
		from = slices.DeleteFunc(next, func(oid string) bool { return slices.Contains(all, oid) })
	}
	return all, nil
}

// relation is what tells an ordinary table, of which there is no more to ask.
type relation struct {
	oid                    string
	view, guarded, related bool
}

func relationOf(ctx context.Context, conn Conn, table string) (r relation, err error) {
	const query = `SELECT oid::text, relkind = 'v', row_security_active(oid), relkind <> 'r' OR relispartition OR EXISTS (
	SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND classid = 'pg_rewrite'::regclass)
FROM pg_class c WHERE oid = to_regclass($1)`
	_, err = One(ctx, conn, query, []any{tableName.FindString(table)}, &r.oid, &r.view, &r.guarded, &r.related)
	return r, err
}

// hidesRecords looks through views, and into partitions. A table that has never
// held a record has no pages, and so hides nothing.
func (*postgres) hidesRecords(ctx context.Context, conn Conn, table string) (bool, error) {
	r, err := relationOf(ctx, conn, table)
	if err != nil || !r.view && !r.guarded {
		return false, err
	}
	sources, err := walk(ctx, conn, toSources, []string{r.oid})
	if err != nil {
		return false, err
	}
	guarded, err := selectOIDs(ctx, conn, "SELECT oid::text FROM unnest($1::text::oid[]) oid WHERE row_security_active(oid)", sources)
	if err != nil {
		return false, err
	}
	guarded, err = walk(ctx, conn, toChildren, guarded)
	if err != nil {
		return false, err
	}
	const withPages = "SELECT CASE WHEN relkind = 'f' OR pg_relation_size(oid) > 0 THEN oid::text END FROM pg_class WHERE oid" + givenOIDs
	filled, err := selectOIDs(ctx, conn, withPages, guarded)
	return len(filled) > 0, err
}

// relatives goes up from a table to all that it is a part of, and down again.
func (*postgres) relatives(ctx context.Context, conn Conn, table, column string) (all []Relative, err error) {
	r, err := relationOf(ctx, conn, table)
	if err != nil || !r.related {
		return nil, err
	}
	up, err := walk(ctx, conn, toWholes, []string{r.oid}, column)
	if err != nil {
		return nil, err
	}
	down, err := walk(ctx, conn, toParts, up, column)
	if err != nil {
		return nil, err
	}
	const query = `SELECT oid::text, format('%s.%I', relnamespace::regnamespace, relname), relkind <> 'v' AND NOT relispartition,
	has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT') FROM pg_class WHERE oid` + givenOIDs
	err = Each(ctx, conn, query, []any{array(down)}, func(rows *sql.Rows) error {
		var oid string
		var ownsRecords bool
		var relative Relative
		err := rows.Scan(&oid, &relative.Name, &ownsRecords, &relative.Readable)
		relative.Whole = ownsRecords && slices.Contains(up, oid)
		if oid != r.oid {
			all = append(all, relative)
		}
		return err
	})
	return all, err
}
