package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Select needs no lock to see the latest records.
func (*postgres) Select(read Read) string {
	if read.Lock != Exclusive {
		return strings.Join(read.Selects, " UNION ALL ") + read.limitClause()
	}
	const before, after = "SELECT * FROM (", " FOR NO KEY UPDATE) locked"
	query := before + strings.Join(read.Selects, after+" UNION ALL "+before) + after + read.limitClause()
	if read.Wait == 0 {
		return query
	}
	return waitingAtMost("'"+milliseconds(read.Wait)+"'", query)
}

// waitingAtMost runs a statement under a lock_timeout, and then gives the app's
// transaction its own again. A request to cancel would be lost with the link.
func waitingAtMost(timeout, statement string) string {
	// Counting the result makes the whole statement run before the setting is restored.
	const afterTheStatement = "(SELECT count(setting.before || result::text) FROM result) >= 0"
	return "WITH setting AS MATERIALIZED " + setLockTimeout(timeout) + ", result AS MATERIALIZED (" + statement + ")" +
		" SELECT * FROM result WHERE (SELECT " + restoreLockTimeout + " FROM setting WHERE " + afterTheStatement + ") IS NOT NULL"
}

const restoreLockTimeout = "set_config('lock_timeout', setting.before, true)"

func setLockTimeout(timeout string) string {
	return "(SELECT current_setting('lock_timeout') AS before, set_config('lock_timeout', " + timeout + ", true) OFFSET 0)"
}

// milliseconds rounds down, so that few variants of a statement are prepared.
func milliseconds(wait time.Duration) string {
	return strconv.FormatInt(cmp.Or(wait.Truncate(50*time.Millisecond), wait).Milliseconds()+1, 10)
}

func (*postgres) Savepoint(ctx context.Context, conn Conn, name string) (bool, error) {
	_, err := conn.ExecContext(ctx, "SAVEPOINT "+name)
	if sqlState(err) == pgNoTransaction {
		return false, nil
	}
	return true, err
}

// RaiseIn costs less than waitingAtMost. With one line at most, nested queries
// are enough to fix the order: set, update, restore. A join would cost a JIT
// compilation where nested loops are turned off.
func (*postgres) RaiseIn(table string, c Columns, guard string, top int64) Raise {
	hasRoom := fmt.Sprintf("%s <= %d - $2::bigint", c.Value, top)
	u := Update{Table: table, Column: c.Value, Row: c.Name + " = $1", Guard: guard + " AND " + hasRoom}
	query := "WITH result AS (" + u.statement(c.Value+" + $2::bigint") + " RETURNING " + c.Value + "::bigint)" +
		" SELECT value, " + restoreLockTimeout +
		" FROM (SELECT before, (TABLE result) AS value FROM " + setLockTimeout("$3") + " setting OFFSET 0) setting"
	return func(ctx context.Context, tx Conn, name string, count int64, wait time.Duration) (int64, bool, error) {
		var value sql.NullInt64
		_, err := One(ctx, tx, query, []any{name, count, milliseconds(wait)}, &value, new(sql.RawBytes))
		return value.Int64, err == nil && value.Valid, err
	}
}

// ClaimAtOnce proposes each row as a new one that has given its numbers. Unlike
// an UPDATE, that locks in the order given, and needs no row from another connection.
func (*postgres) ClaimAtOnce(t SequenceTable) ClaimStatement {
	claim := postgresClaim{t}
	query := waitingAtMost("$4", claim.propose()+claim.raiseStored()+" RETURNING "+t.Returning)
	return func(claims Claims) (string, []any) {
		return query, []any{array(claims.Names), array(claims.Bases), array(claims.Counts), milliseconds(claims.Wait)}
	}
}

// postgresClaim writes the parts of a ClaimStatement. In them, want is one of the
// Claims, base is its sequence's own row, and stored is its row if that exists.
type postgresClaim struct{ SequenceTable }

// propose returns the INSERT of rows that are derived from their bases.
func (t postgresClaim) propose() string {
	c, floor := t.Columns, t.floorOf("base")
	step := fmt.Sprintf("greatest(least(base.%s, div(base.%s - %s, %d)), 1)", c.Step, c.Max, floor, t.MinSteps)
	columns := []string{c.Name, c.Value, c.Max, c.Step}
	values := []string{"want.name", floor + " + want.count", "base." + c.Max, step}
	for _, copied := range []string{c.Code, c.Min} {
		if copied != "" {
			columns = append(columns, copied)
			values = append(values, "base."+copied)
		}
	}
	return "INSERT INTO " + t.Name + " AS stored (" + strings.Join(columns, ", ") + ") SELECT " + strings.Join(values, ", ") +
		" FROM unnest($1::text::text[], $2::text::text[], $3::text::bigint[]) WITH ORDINALITY want(name, base, count, place)" +
		" JOIN " + t.Name + " base ON base." + c.Name + " = want.base" +
		" WHERE " + t.hasRoom("base", floor, "want.count") +
		" ORDER BY want.place"
}

// raiseStored returns the clause that raises an existing row by as much as was proposed.
func (t postgresClaim) raiseStored() string {
	c := t.Columns
	value := "greatest(stored." + c.Value + ", " + t.floorOf("stored") + ")"
	count := "(excluded." + c.Value + " - " + t.floorOf("excluded") + ")"
	sameSpelling := "stored." + c.Name + "::text = excluded." + c.Name + `::text COLLATE "C"`
	return " ON CONFLICT (" + c.Name + ") DO UPDATE SET " + c.Value + " = " + value + " + " + count +
		" WHERE " + sameSpelling + " AND stored." + c.Value + " IS NOT NULL AND " + t.hasRoom("stored", value, count)
}

// floorOf returns the value of a row that has given no number yet.
func (t postgresClaim) floorOf(row string) string {
	if t.Columns.Min == "" {
		return "0"
	}
	return "(greatest(" + row + "." + t.Columns.Min + ", 1) - 1)"
}

// hasRoom returns the condition that a row is valid, and has count numbers after value.
func (t postgresClaim) hasRoom(row, value, count string) string {
	top := fmt.Sprintf("least(%s.%s, %d)", row, t.Columns.Max, t.Capacity)
	return fmt.Sprintf("%s.%s > 0 AND %s <= %s - %s", row, t.Columns.Step, count, top, value)
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// array returns an array as text, the one form that every driver can send.
func array[T string | int64](elements []T) string {
	quoted := make([]string, len(elements))
	for i, element := range elements {
		quoted[i] = `"` + arrayEscaper.Replace(fmt.Sprint(element)) + `"`
	}
	return "{" + strings.Join(quoted, ",") + "}"
}
