package dialect

import (
	"context"
	"database/sql"
	"strings"
)

// Issued is how far the server itself has numbered a column, as by AUTO_INCREMENT.
type Issued struct {
	Last   int64  // one below the key that it would give next; 0 if it gives none
	Denied string // what the user would have to read to know that, but may not
}

// rowFilter is an engine that can hide records from a role.
type rowFilter interface {
	hidesRecords(ctx context.Context, conn Conn, table string) (bool, error)
}

// HidesRecords reports whether a table may hold records that no read on conn can see.
func HidesRecords(ctx context.Context, d Dialect, conn Conn, table string) (bool, error) {
	if engine, ok := d.(rowFilter); ok {
		return engine.hidesRecords(ctx, conn, table)
	}
	return false, nil
}

// TableNames returns the names, in lower case, of the tables and views that lie beside a table.
func TableNames(ctx context.Context, d Dialect, conn Conn, beside string) (map[string]bool, error) {
	query := "SELECT name FROM sqlite_master"
	var args []any
	if _, isSQLite := d.(sqlite); !isSQLite {
		schema, _ := SplitTable(beside)
		query = "SELECT table_name FROM information_schema.tables WHERE table_schema = " + d.Bind(&args, schema)
	}
	names := map[string]bool{}
	return names, Each(ctx, conn, d.Select(Read{Selects: []string{query}}), args, func(rows *sql.Rows) error {
		var name string
		err := rows.Scan(&name)
		names[strings.ToLower(name)] = true
		return err
	})
}

// Namesake is a table of the sequence table's name in another schema.
type Namesake struct {
	Name     string // as in Table
	Readable bool
}

// PathSearcher is an engine that looks for a table in several schemas, so that two
// apps can agree on one table and disagree on another.
type PathSearcher interface {
	// Namesakes returns the sequence tables that an app may find if it shares the table
	// records. nameColumn is not quoted.
	Namesakes(ctx context.Context, conn Conn, sequences, nameColumn, records string) ([]Namesake, error)
}

// IgnoresCase reports whether a and A are one value in a column. Both names are quoted.
//
// A union compares by the type and the collation of its first column, so the server
// answers for any of them, and reads no record.
func IgnoresCase(ctx context.Context, d Dialect, conn Conn, table, column string) (bool, error) {
	union := "SELECT " + column + " FROM " + table + " WHERE 1 = 0 UNION SELECT 'a' UNION SELECT 'A'"
	var distinct int
	_, err := One(ctx, conn, d.Select(Read{Selects: []string{"SELECT COUNT(*) FROM (" + union + ") letters"}, Limit: 1}), nil, &distinct)
	return distinct == 1, err
}

// ForeignKey says that the Columns of a table refer to the Key of its Parent.
type ForeignKey struct {
	Columns []string
	Parent  string // quoted
	Key     Key
}

// parentLocker is an engine on which an insert waits for whoever has written a record that it refers to.
type parentLocker interface {
	foreignKeys(ctx context.Context, conn Conn, table string) ([]ForeignKey, error)
}

// LockedParents returns the foreign keys to other tables on which an insert takes such a lock.
// It returns none for a table with a trigger, which may write those records: two shared locks would then deadlock.
func LockedParents(ctx context.Context, d Dialect, conn Conn, t *Table) ([]ForeignKey, error) {
	if engine, ok := d.(parentLocker); ok && t != nil {
		return engine.foreignKeys(ctx, conn, t.Name)
	}
	return nil, nil
}
