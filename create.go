package seqplugin

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// creation follows one Create of a tagged model through the callbacks. It
// rides in the statement's clauses, which unlike its settings are not passed on
// to associations.
type creation struct {
	filler
	plan     *plan
	selects  []string // the caller's, while the statement has ours
	upsert   *upsert  // nil for a plain insert
	inserted bool
	err      error
}

const creationClause = "seqplugin:creation"

// Build writes nothing. It only lets a creation be a clause.
func (*creation) Build(clause.Builder) {}

// during adapts a step to a callback, which does nothing for other statements.
func during(step func(*creation) error) func(*gorm.DB) {
	return func(db *gorm.DB) {
		if c, ok := db.Statement.Clauses[creationClause].Expression.(*creation); ok && c.db.Statement == db.Statement {
			c.fail(step(c))
		}
	}
}

func (c *creation) fail(err error) {
	if err == nil {
		return
	}
	if c.db.Error != nil { // err explains it, so it goes first
		err, c.db.Error = fmt.Errorf("%w (%w)", err, c.db.Error), nil
	}
	c.err = c.db.AddError(err)
}

// startCreation runs before the model's hooks, so that they see the numbers.
func (p *Plugin) startCreation(db *gorm.DB) {
	stmt := db.Statement
	if db.Error != nil || stmt.Schema == nil {
		return
	}
	plan := p.planFor(db, stmt.Schema)
	if plan == nil {
		return
	}
	c := &creation{filler: filler{plugin: p, db: db}, plan: plan, selects: stmt.Selects}
	c.ownsTx = func() bool {
		_, started := db.InstanceGet("gorm:started_transaction")
		return started
	}
	stmt.Clauses[creationClause] = clause.Clause{Expression: c}
	c.fail(c.start())
}

func (c *creation) start() (err error) {
	stmt := c.db.Statement
	if c.plan.err != nil || c.db.DryRun {
		return c.plan.err
	}
	if c.table, err = c.plugin.tableFor(c.plan.fields[0].sequence); err != nil {
		return err
	}
	if isUpsert(stmt) {
		stmt.ReflectValue = withoutRepeats(stmt.ReflectValue)
	}
	if c.rows, err = rowsOf(stmt); err != nil {
		return err
	}
	c.today = c.plugin.calendar.Today()
	return c.fill(slices.DeleteFunc(c.storedFields(), func(f *field) bool { return f.manual || f.late() }))
}

// storedFields returns the tagged fields that the INSERT may write.
func (c *creation) storedFields() []*field {
	stmt := c.db.Statement
	var chosen map[string]bool
	if len(stmt.Omits) > 0 {
		chosen, _ = stmt.SelectAndOmitColumns(true, false)
	}
	return slices.DeleteFunc(slices.Clone(c.plan.fields), func(f *field) bool {
		selected, named := chosen[f.column.DBName]
		return !f.column.Creatable || named && !selected
	})
}

// beforeInsert runs after the hooks and belongs-to keys, which may have changed
// the fields, the scopes and the clauses.
func (c *creation) beforeInsert() (err error) {
	stmt := c.db.Statement
	if c.db.Error != nil || c.db.DryRun || len(c.rows) == 0 {
		return nil
	}
	fields := c.storedFields()
	c.generated = slices.DeleteFunc(c.generated, func(g cell) bool {
		r := c.rows[g.row]
		if valueOf(r.get(g.field.column)) != g.value {
			return true // a hook set its own
		}
		omitted := !slices.Contains(fields, g.field)
		if omitted {
			r.clear(g.field.column)
		}
		return omitted
	})

	presets, upserting := c.presetGapless(fields), isUpsert(stmt)
	if len(presets) > 0 && !upserting {
		return errPreset(presets[0])
	}
	fields = slices.DeleteFunc(fields, func(f *field) bool { return f.manual })
	if err := c.fill(fields); err != nil {
		return err
	}
	c.selectToo(fields)
	if upserting {
		c.upsert = newUpsert(c)
		if err := c.upsert.prepare(presets); err != nil {
			return err
		}
	}
	if c.rows[0].entries != nil && stmt.ReflectValue.Kind() != reflect.Map {
		private, err := c.plan.mapSchema()
		if err != nil {
			return fmt.Errorf("seqplugin: %s: %w", c.plan.model.Name, err)
		}
		stmt.Schema = private
	}
	return nil
}

// selectToo makes a Select store the tagged columns as well, and the scopes and
// dates that their numbers belong to.
func (c *creation) selectToo(fields []*field) {
	stmt := c.db.Statement
	if c.selects = stmt.Selects; len(stmt.Selects) == 0 {
		return
	}
	stmt.Selects = slices.Clone(stmt.Selects)
	for _, f := range fields {
		stmt.Selects = append(stmt.Selects, f.column.DBName)
		if f.scope != nil {
			stmt.Selects = append(stmt.Selects, f.scope.DBName)
		}
		// An unset date is left to the column's default.
		if f.date != nil && slices.ContainsFunc(c.rows, func(r row) bool { return isSet(r.get(f.date)) }) {
			stmt.Selects = append(stmt.Selects, f.date.DBName)
		}
	}
}

// afterInsert runs before the associations that need the row's key.
func (c *creation) afterInsert() error {
	stmt := c.db.Statement
	stmt.Schema, stmt.Selects = c.plan.model, c.selects
	c.inserted = c.db.Error == nil
	if c.upsert == nil {
		return nil
	}
	return c.upsert.finish()
}

// finish runs after the commit or rollback.
func (c *creation) finish() error {
	delete(c.db.Statement.Clauses, creationClause)
	if c.db.Error == nil {
		return nil
	}
	// Children may hold numbers that were counted in the scope of this key.
	if relations := &c.plan.model.Relationships; c.inserted && len(relations.HasOne)+len(relations.HasMany) > 0 {
		c.generated = slices.DeleteFunc(c.generated, func(g cell) bool {
			return g.field.column.PrimaryKey && !g.field.gapless && !c.table.SQLite()
		})
	}
	// A row that outlives the error keeps its numbers.
	if !c.inserted || c.savepoint != nil || c.ownsTx() {
		c.undo()
	}
	if c.err != nil && !errors.Is(c.db.Error, c.err) {
		c.db.Error = errors.Join(c.err, errors.Unwrap(c.db.Error)) // a failed rollback hid the cause
	}
	return nil
}
