package dialect

import (
	"context"
	"database/sql"
	"strings"
)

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

const mysqlForeignKeys = "SELECT ordinal_position, column_name, referenced_table_schema, referenced_table_name, referenced_column_name" +
	" FROM information_schema.key_column_usage" + mysqlOfTable +
	" AND referenced_table_name IS NOT NULL AND referenced_table_name <> table_name ORDER BY constraint_name, ordinal_position"

const mysqlInsertTrigger = "SELECT 1 FROM information_schema.triggers" +
	" WHERE event_object_schema = ? AND event_object_table = ? AND event_manipulation = 'INSERT' LIMIT 1"

func (m *mysql) foreignKeys(ctx context.Context, conn Conn, table string) (keys []ForeignKey, err error) {
	database, name := SplitTable(table)
	keyspace, _, _ := strings.Cut(database, "@")
	hasTrigger, err := One(ctx, conn, mysqlInsertTrigger, []any{keyspace, name}, new(int))
	if hasTrigger || err != nil {
		return nil, err
	}
	err = Each(ctx, conn, m.whole(mysqlForeignKeys), []any{keyspace, name}, func(rows *sql.Rows) error {
		var position int
		var column, parentDatabase, parent, parentColumn string
		if err := rows.Scan(&position, &column, &parentDatabase, &parent, &parentColumn); err != nil {
			return err
		}
		if position == 1 || keys == nil {
			keys = append(keys, ForeignKey{Parent: m.Quote(parentDatabase) + "." + m.Quote(parent)})
		}
		last := &keys[len(keys)-1]
		last.Columns = append(last.Columns, column)
		last.Key.Columns = append(last.Key.Columns, parentColumn)
		return nil
	})
	return keys, err
}
