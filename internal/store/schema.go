package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Columns names the sequence table's columns. Code and Min are empty if it has no such column.
type Columns = dialect.Columns

// StandardColumns are the names in a table that is not configured otherwise.
var StandardColumns = Columns{Name: "name", Code: "code", Value: "value", Min: "min", Max: "max", Step: "step"}

// ColumnDefinitions returns the DDL of each column that a new table gets.
func ColumnDefinitions(c Columns) []string {
	definitions := []string{c.Name + " varchar(100) NOT NULL PRIMARY KEY"}
	if c.Code != "" {
		definitions = append(definitions, c.Code+" varchar(5) NOT NULL DEFAULT '"+seqrow.DefaultCode+"'")
	}
	definitions = append(definitions, c.Value+" bigint NOT NULL DEFAULT 0")
	if c.Min != "" {
		definitions = append(definitions, c.Min+" bigint NOT NULL DEFAULT 0")
	}
	return append(definitions,
		fmt.Sprintf("%s bigint NOT NULL DEFAULT %d", c.Max, seqrow.DefaultMax),
		fmt.Sprintf("%s int NOT NULL DEFAULT %d", c.Step, seqrow.DefaultStep))
}

// Create creates the table if it is missing. It looks first, because even
// CREATE TABLE IF NOT EXISTS needs DDL rights.
func (t *Table) Create(ctx context.Context) error {
	t.described.Store(nil)
	return t.Connect(ctx, "", func(ctx context.Context, conn dialect.Conn) error {
		if _, err := t.describe(ctx, conn); t.dialect.Classify(err) != dialect.MissingTable {
			return err
		}
		if err := t.dialect.CreateTable(ctx, conn, t.name, strings.Join(ColumnDefinitions(t.columns), ", ")); err != nil {
			return fmt.Errorf("%w: %w", ErrCreating, err)
		}
		return nil
	})
}

// DefaultCode returns the code of a row that was given none.
func (t *Table) DefaultCode() string {
	if t.columns.Code == "" {
		return ""
	}
	return seqrow.DefaultCode
}

// SQLToLowerStep returns a statement, for a person to run, that lowers the step of a sequence's rows.
func (t *Table) SQLToLowerStep(sequence string, step int64) string {
	quoted := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	derived := likeEscaper.Replace(sequence) + ":_=%"
	return fmt.Sprintf("UPDATE %s SET %s = %d WHERE %[2]s > %[3]d AND (%s = %s OR %[4]s LIKE %[6]s ESCAPE '!')",
		t.name, t.columns.Step, step, t.columns.Name, quoted(sequence), quoted(derived))
}
