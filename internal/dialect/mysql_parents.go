package dialect

import (
	"context"
	"database/sql"
	"strings"
)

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
