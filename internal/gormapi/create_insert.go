package gormapi

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/record"
)

// insertSettings changes the settings of a statement while GORM's insert runs, and
// puts the caller's back.
type insertSettings struct {
	db *gorm.DB

	// What the statement had before, for restore.
	schema         *schema.Schema
	selects, omits []string
	config         *gorm.Config
	dest           any

	// maps stands in for a slice of maps, to which GORM appends what RETURNING gives.
	maps    []map[string]any
	records int
}

func settingsOf(db *gorm.DB) insertSettings {
	stmt := db.Statement
	return insertSettings{db: db, schema: stmt.Schema, selects: stmt.Selects, omits: stmt.Omits, config: db.Config, dest: stmt.Dest}
}

func (s *insertSettings) restore() {
	stmt := s.db.Statement
	stmt.Schema = s.schema
	stmt.Selects, stmt.Omits = s.selects, s.omits
	stmt.Dest = s.dest
	s.db.Config = s.config
}

// pinNow makes GORM use one instant for its own time stamps.
func (s *insertSettings) pinNow(now time.Time) {
	pinned := *s.db.Config
	pinned.NowFunc = func() time.Time { return now }
	s.db.Config = &pinned
}

// selectToo makes a Select store the tagged columns as well, and the inputs that
// their numbers depend on.
func (s *insertSettings) selectToo(fields []*model.Field, records []record.Record) {
	stmt := s.db.Statement
	if len(stmt.Selects) == 0 {
		return
	}
	stmt.Selects = slices.Clone(stmt.Selects)
	for _, f := range fields {
		stmt.Selects = append(stmt.Selects, f.Column.DBName)
		for _, input := range f.InputColumns() {
			// An input that no record sets is left to the column's default.
			if slices.ContainsFunc(records, func(r record.Record) bool { return r.IsSet(input) }) {
				stmt.Selects = append(stmt.Selects, input.DBName)
			}
		}
	}
}

// protectMaps keeps what GORM writes back into maps from replacing a number, or doubling a slice.
func (s *insertSettings) protectMaps(call *numbering.Call, fillsAll bool) error {
	stmt := s.db.Statement
	// GORM would send an entry for an unstored field as a column with no name.
	stmt.Omits = append(slices.Clip(stmt.Omits), "")

	single := stmt.ReflectValue.Kind() == reflect.Map
	_, callerReturns := stmt.Clauses["RETURNING"]
	privateSchema := call.Model.KeepingTagged
	switch {
	case single && !fillsAll:
		return nil
	case single: // The private schema is enough.
	case call.Target.Dialect().Traits().Upsert.ReturnsInOrder && !callerReturns:
		s.records = len(call.Records)
		for _, r := range call.Records {
			s.maps = append(s.maps, r.Map())
		}
		stmt.Dest = &s.maps
	default: // GORM would fill in the keys from the last insert ID.
		privateSchema = call.Model.KeepingAll
	}
	private, err := privateSchema()
	if err != nil {
		return err
	}
	stmt.Schema = private
	return nil
}

// takeReturnedMaps copies what RETURNING gave into the records. It copies nothing if the insert skipped a record.
func (s *insertSettings) takeReturnedMaps() {
	if len(s.maps) == 2*s.records {
		for i, returned := range s.maps[s.records:] {
			maps.Copy(s.maps[i], returned)
		}
	}
}

// refuseOmittedInputs refuses to number a record by a scope, a date or another input that
// the insert leaves out. The stored record would belong to another counter than its number.
func (c *creation) refuseOmittedInputs(fields []*model.Field) error {
	if len(c.db.Statement.Omits) == 0 {
		return nil
	}
	chosen, _ := c.db.Statement.SelectAndOmitColumns(false, false)
	for _, f := range fields {
		for _, input := range f.InputColumns() {
			if selected, named := chosen[input.DBName]; selected || !named {
				continue
			}
			stored, _ := record.SQLText(input.DefaultValueInterface)
			differs := func(r record.Record) bool {
				if !r.IsBlank(f.Column) || r.IsBlank(input) {
					return false
				}
				held, _ := record.SQLText(r.Get(input).Interface())
				return held != stored
			}
			if slices.ContainsFunc(c.call.Records, differs) {
				return fault.Tag(f.Label, fmt.Errorf("it depends on %s, which is set but which Omit leaves out; store that field too", input.Name))
			}
		}
	}
	return nil
}

// stampDates sets the date fields that GORM or the server would set to now, so
// that a number and its record get one instant.
func (c *creation) stampDates(fields []*model.Field) error {
	var now time.Time
	for _, f := range fields {
		date := f.DateColumn()
		if date == nil {
			continue
		}
		tracked := date.AutoCreateTime > 0 || date.AutoUpdateTime > 0
		byGORM := tracked && !c.call.Records[0].IsMap()
		if !byGORM && !model.DefaultsToNow(date) {
			continue
		}
		if now.IsZero() {
			now = c.call.Locator.Stamp()
			c.insert.pinNow(now)
		}
		_, saving := c.db.Get("gorm:update_track_time")
		overwritten := byGORM && saving && date.AutoUpdateTime > 0
		for _, r := range c.call.Records {
			if !overwritten && !r.IsBlank(date) {
				continue
			}
			if err := r.SetTime(c.db.Statement.Context, date, now); err != nil {
				return fmt.Errorf("seqplugin: %s: setting its date: %w", f.Label, err)
			}
		}
	}
	return nil
}

// lockParents locks the parents of the records ahead of their gapless counters.
//
// On MySQL an insert locks the parents that its records refer to. A call that saves a
// parent with its children locks that parent and then the counter, and would deadlock
// with an insert that locked the counter first.
//
// But a transaction that updates the parent after its insert needs the counter to come
// first, and only the app knows whether it will. So the parents go first only in a
// Create that is the whole transaction, and runs no code of the app's after its insert.
func (c *creation) lockParents(fields []*model.Field) (err error) {
	if !slices.ContainsFunc(fields, c.claimsGapless) || !c.call.OwnsTransaction || c.savedParents() || c.runsHooksAfterwards() {
		return nil
	}
	c.lockedParents, err = c.call.Target.LockParents(c.call.Model.Schema, c.call.Records)
	return err
}

// claimsGapless reports whether a gapless row will be locked for the field.
func (c *creation) claimsGapless(f *model.Field) bool {
	return f.Tag.Gapless && slices.ContainsFunc(c.call.Records, func(r record.Record) bool { return r.IsBlank(f.Column) })
}

// learnLockOrder stops locking parents first once a claim has lost a deadlock. This call held only parents, so
// the rival that held the counter was waiting for a parent. That shows that the app locks the counter first.
func (c *creation) learnLockOrder(claimErr error) {
	if t := c.call.Target; c.lockedParents && t.Dialect().Classify(claimErr) == dialect.Conflict {
		t.StopLockingParents()
	}
}

// runsHooksAfterwards reports whether the insert is followed by a hook of the model, or of a child that is saved with it.
func (c *creation) runsHooksAfterwards() bool {
	if c.db.Statement.SkipHooks {
		return false
	}
	s := c.call.Model.Schema
	if s.AfterCreate || s.AfterSave {
		return true
	}
	children := slices.Concat(s.Relationships.HasOne, s.Relationships.HasMany, s.Relationships.Many2Many)
	return slices.ContainsFunc(children, func(child *schema.Relationship) bool { return hasCreateHook(child.FieldSchema) && c.saves(child) })
}

func hasCreateHook(s *schema.Schema) bool {
	return s.BeforeSave || s.BeforeCreate || s.AfterCreate || s.AfterSave
}

// savedParents reports whether GORM has just written a record that one of these belongs to, and so holds it already.
func (c *creation) savedParents() bool {
	return slices.ContainsFunc(c.call.Model.Schema.Relationships.BelongsTo, c.saves)
}

// saves reports whether GORM writes the records of a relation along with these.
func (c *creation) saves(relation *schema.Relationship) bool {
	if !slices.ContainsFunc(c.call.Records, func(r record.Record) bool { return r.IsSet(relation.Field) }) {
		return false
	}
	chosen, restricted := c.db.Statement.SelectAndOmitColumns(true, false)
	selected, named := chosen[relation.Name]
	return selected || !named && !restricted
}
