package dialect

import "context"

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
