package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// checkUniqueIndex warns of a column that no unique index protects from repeats. It also finds
// an index that forbids the repeats which the tag's scopes make, and refuses that if isNew.
func (c *column) checkUniqueIndex(isNew bool) error {
	f, t := c.field, c.field.Tag
	if f.IsSoleKey() || t.Cycle || !t.Text && !t.Gapless && len(t.Scopes) == 0 {
		return nil
	}
	table, err := c.inspect()
	if table == nil || table.View {
		return err
	}
	// A scope that is not stored, such as a tenant with a schema of its own, can be in no index.
	hidden := t.HiddenScopes()
	scopes := slices.DeleteFunc(f.ScopeColumns(), func(scope *schema.Field) bool {
		return !slices.Contains(hidden, scope.Name) && !slices.Contains(hidden, scope.DBName)
	})
	protected := false
	for _, key := range table.Keys {
		if !slices.ContainsFunc(key.Columns, func(name string) bool { return strings.EqualFold(name, f.Column.DBName) }) {
			continue
		}
		protected = true
		if len(key.Columns) > 1 || key.Where != "" || len(scopes) == 0 || t.FormatFrom != "" {
			continue
		}
		problem := fmt.Sprintf("counts for each %s, which %s does not print, but the unique index %q is on that column alone; "+
			"add the scope to the index, print it, or remove it from the tag", scopes[0].Name, f.Label, key.Name)
		if isNew {
			return fault.Sequence(fault.ErrInvalidTag, f.Sequence, "%s", problem)
		}
		c.survey.warn("%s. Until then, its counters pass each other's numbers", problem)
	}
	repeatsByDesign := len(scopes) < len(hidden) || !t.Text && (t.Series.Reset != tag.Never || t.ResetFrom != "")
	if !protected && !repeatsByDesign {
		c.survey.warn("fills %s, which has no unique index to stop a repeat; declare one in the model, where a record without "+
			"a number must hold NULL, or run %s", f.Label, c.sqlToAddIndex(table, append(scopes, f.Column)))
	}
	return nil
}

// sqlToAddIndex returns a statement, for a person to run, that makes the fields unique together.
func (c *column) sqlToAddIndex(table *dialect.Table, fields []*schema.Field) string {
	engine := c.target.Dialect()
	columns := make([]string, len(fields))
	for i, field := range fields {
		facts, _ := table.Column(field.DBName)
		columns[i] = engine.Quote(field.DBName) + facts.KeyLength
	}
	_, tableName := dialect.SplitTable(table.Name)
	name := c.db.NamingStrategy.IndexName(tableName, c.field.Column.DBName+"_unique")
	return "CREATE UNIQUE INDEX " + engine.Quote(name) + " ON " + table.Name + " (" + strings.Join(columns, ", ") + ")"
}
