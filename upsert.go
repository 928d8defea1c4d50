package seqplugin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/store"
)

// upsert keeps one rule on an insert that may hit stored rows: afterwards the
// value in memory is the value in the row, and no stored number has been
// replaced by a generated one.
//
// A unique key that holds a generated value is fresh: no stored row may match
// it. Any other key is natural, and may. With only fresh keys the statement
// becomes a plain insert. Otherwise its assignments are guarded and the rows
// are read back.
type upsert struct {
	*creation
	model    store.Model
	original clause.Clause // the caller's ON CONFLICT, if any
	sent     clause.Values
	position map[string]int  // of each lower-case column in sent
	counted  []string        // the lower-case AUTO_INCREMENT columns
	columns  []*schema.Field // what is read back: the tagged fields first

	fresh    []store.Probe
	natural  [][]store.Probe // by key
	mayHit   map[int]bool    // rows that may hit a stored one
	readBack bool
}

const onConflict = "ON CONFLICT"

func isUpsert(stmt *gorm.Statement) bool {
	_, ok := stmt.Clauses[onConflict]
	return ok || ignoresErrors(stmt)
}

func ignoresErrors(stmt *gorm.Statement) bool {
	insert, _ := stmt.Clauses["INSERT"].Expression.(clause.Insert)
	return strings.Contains(strings.ToUpper(insert.Modifier), "IGNORE")
}

func newUpsert(c *creation) *upsert {
	stmt := c.db.Statement
	u := &upsert{creation: c, model: store.Model{DB: c.db, SQLite: c.table.SQLite()}, original: stmt.Clauses[onConflict]}
	u.sent = callbacks.ConvertToCreateValues(stmt) // also spells out UpdateAll
	u.position = make(map[string]int, len(u.sent.Columns))
	for i, column := range u.sent.Columns {
		u.position[strings.ToLower(column.Name)] = i
	}
	for _, f := range c.plan.model.Fields {
		if f.AutoIncrement {
			u.counted = append(u.counted, strings.ToLower(f.DBName))
		}
	}
	for _, f := range c.plan.fields {
		u.columns = append(u.columns, f.column)
	}
	// GORM guesses such a key from the insert id, wrongly if any row was hit.
	if key := c.plan.model.PrioritizedPrimaryField; key != nil && key.AutoIncrement && !slices.Contains(u.columns, key) {
		u.columns = append(u.columns, key)
	}
	return u
}

// prepare runs before the INSERT. presets are the gapless numbers that the caller set.
func (u *upsert) prepare(presets []cell) error {
	stmt := u.db.Statement
	if u.db.Error != nil || len(u.sent.Values) != len(u.rows) {
		return nil
	}
	keys, err := u.uniqueKeys()
	if err != nil {
		return err
	}
	if err := u.classify(keys); err != nil {
		return err
	}
	if err := u.requireStored(presets); err != nil {
		return err
	}
	if len(u.mayHit) == 0 && !ignoresErrors(stmt) {
		delete(stmt.Clauses, onConflict)
		return nil
	}
	u.guardAssignments()
	// A row that is hit by its only key already has the values of that key.
	u.readBack = len(u.generated) > 0 || len(keys) != 1 || slices.ContainsFunc(u.columns, func(c *schema.Field) bool {
		return !slices.Contains(keys[0], strings.ToLower(c.DBName))
	})
	return u.refuseCollisions(false)
}

func (u *upsert) uniqueKeys() ([]store.Key, error) {
	if keys, ok := u.plan.uniqueKeys.Load(u.model.Table()); ok {
		return keys.([]store.Key), nil
	}
	keys, err := u.model.UniqueKeys()
	if err != nil {
		return nil, u.explain(err)
	}
	if len(keys) == 0 {
		// A view shows no keys, and on SQLite neither does a table that is yet to be made.
		return []store.Key{{""}}, nil
	}
	u.plan.uniqueKeys.Store(u.model.Table(), keys)
	return keys, nil
}

// classify sorts each key of each row into fresh, natural or unable to match.
func (u *upsert) classify(keys []store.Key) error {
	generated := make([][]string, len(u.rows))
	for _, c := range u.generated {
		generated[c.row] = append(generated[c.row], strings.ToLower(c.field.column.DBName))
	}
	u.natural, u.mayHit = make([][]store.Probe, len(keys)), map[int]bool{}
	for k, key := range keys {
		wasFresh := map[string]bool{} // by the key's values, to find a collision within the batch
		for i := range u.rows {
			probe, identity, canMatch := u.probe(i, key)
			fresh := slices.ContainsFunc(key, func(column string) bool { return slices.Contains(generated[i], column) })
			if canMatch && !fresh {
				u.mayHit[i] = true
			}
			if probe.Values == nil {
				continue
			}
			if earlier, seen := wasFresh[identity]; seen && (earlier || fresh) {
				return u.errCollision(probe)
			}
			if wasFresh[identity] = fresh; fresh {
				u.fresh = append(u.fresh, probe)
			} else {
				u.natural[k] = append(u.natural[k], probe)
			}
		}
	}
	return nil
}

// probe returns the look-up of row i by key, with no values if one is NULL or
// is left to the server.
func (u *upsert) probe(i int, key store.Key) (probe store.Probe, identity string, canMatch bool) {
	probe = store.Probe{Row: i, Key: key}
	var values []any
	for _, column := range key {
		v, sent := u.value(i, column)
		text, notNull := sqlText(v)
		if sent && !notNull || slices.Contains(u.counted, column) && (!sent || text == "0") {
			return probe, "", false
		}
		if sent {
			values, identity = append(values, v), identity+text+"\x00"
		}
	}
	if len(values) == len(key) {
		probe.Values = values
	}
	return probe, identity, true
}

// value returns what the INSERT sends for a column, unless the server works it out.
func (u *upsert) value(i int, column string) (any, bool) {
	at, ok := u.position[strings.ToLower(column)]
	if !ok {
		return nil, false
	}
	_, computed := u.sent.Values[i][at].(clause.Expression)
	return u.sent.Values[i][at], !computed
}

// guardAssignments keeps generated numbers out of the rows that are hit.
func (u *upsert) guardAssignments() {
	conflict, ok := u.db.Statement.Clauses[onConflict].Expression.(clause.OnConflict)
	if !ok {
		return
	}
	conflict.UpdateAll, conflict.DoUpdates = false, slices.Clone(conflict.DoUpdates)
	for i, a := range conflict.DoUpdates {
		switch a.Value.(type) {
		case clause.Column, clause.Expression: // a plain value is the caller's own
			if f, generated := u.generatedIn(a.Column.Name); generated != nil {
				conflict.DoUpdates[i] = u.model.KeepStored(a, f.zeroIsBlank(), generated)
			}
		}
	}
	u.db.Statement.AddClause(conflict)
}

// generatedIn returns the numbers generated for a column, by scope, since
// another scope's row may have been given the same number by the caller.
func (u *upsert) generatedIn(column string) (f *field, groups []store.Generated) {
	count, byScope := 0, map[string]int{}
	for _, c := range u.generated {
		if !strings.EqualFold(c.field.column.DBName, column) {
			continue
		}
		if _, seen := byScope[c.draw.scope]; !seen {
			byScope[c.draw.scope] = len(groups)
			var group store.Generated
			if c.field.scope != nil {
				if scope, sent := u.value(c.row, c.field.scope.DBName); sent {
					group = store.Generated{ScopeColumn: c.field.scope.DBName, Scope: scope}
				}
			}
			groups = append(groups, group)
		}
		number, _ := u.value(c.row, column)
		group := &groups[byScope[c.draw.scope]]
		group.Numbers = append(group.Numbers, number)
		f, count = c.field, count+1
	}
	if count == len(u.rows) {
		return f, []store.Generated{{}}
	}
	return f, groups
}

// refuseCollisions returns ErrRegressed if a stored row has a generated key.
func (u *upsert) refuseCollisions(lock bool) error {
	found, err := u.model.Find(u.fresh, u.columns, lock)
	for _, probe := range u.fresh {
		if found[probe.Row] != nil {
			return u.errCollision(probe)
		}
	}
	return u.explain(err)
}

func (u *upsert) errCollision(probe store.Probe) error {
	var names []string
	for _, f := range u.plan.fields {
		names = append(names, fmt.Sprintf("%s from sequence %q", f.label, f.sequence))
	}
	return fmt.Errorf("%w: row %d got a number that is already in use (%s); Advance the sequence past the stored numbers",
		ErrRegressed, probe.Row, strings.Join(names, " or "))
}

// requireStored lets a preset gapless number through only if its row has it already.
func (u *upsert) requireStored(presets []cell) error {
	wanted := map[int]bool{}
	for _, c := range presets {
		wanted[c.row] = true
	}
	// A row that names its primary key must be that row. The number's own index
	// would find whoever got the number after a rollback.
	var byPrimary []store.Probe
	for _, probe := range u.natural[0] {
		if wanted[probe.Row] {
			byPrimary, wanted[probe.Row] = append(byPrimary, probe), false
		}
	}
	found, err := u.model.Find(byPrimary, u.columns, true)
	if err != nil {
		return u.explain(err)
	}
	if err := u.findNatural(wanted, found); err != nil {
		return err
	}
	for _, c := range presets {
		if stored := found[c.row]; stored == nil || valueOf(u.storedValue(stored, c)) != c.value {
			return errPreset(c)
		}
	}
	return nil
}

// findNatural adds to found the stored rows that the wanted ones hit. It locks
// them, because a plain read would miss rows newer than the transaction's snapshot.
func (u *upsert) findNatural(wanted map[int]bool, found map[int]store.Stored) error {
	for _, probes := range u.natural {
		probes = slices.DeleteFunc(slices.Clone(probes), func(p store.Probe) bool { return !wanted[p.Row] || found[p.Row] != nil })
		hits, err := u.model.Find(probes, u.columns, true)
		if err != nil {
			return u.explain(err)
		}
		maps.Copy(found, hits)
	}
	return nil
}

func (u *upsert) storedValue(stored store.Stored, c cell) reflect.Value {
	return stored[slices.Index(u.columns, c.field.column)]
}

// finish runs after the INSERT, whether or not that succeeded.
func (u *upsert) finish() error {
	stmt := u.db.Statement
	_, stillUpsert := stmt.Clauses[onConflict]
	if u.original.Expression != nil {
		stmt.Clauses[onConflict] = u.original
	}
	switch {
	case u.db.Error == nil && u.readBack:
		return u.copyStored()
	case !stillUpsert && (store.IsDuplicate(u.db.Error) || errors.Is(u.db.Error, gorm.ErrDuplicatedKey)):
		u.plan.uniqueKeys.Delete(u.model.Table())
		return cmp.Or(u.refuseCollisions(true),
			fmt.Errorf("seqplugin: %s: the upsert hit a unique key that is new to this process; try again", u.plan.fields[0].label))
	}
	return nil
}

// copyStored makes memory agree with the rows.
func (u *upsert) copyStored() error {
	found, err := u.model.Find(u.fresh, u.columns, false)
	if err != nil {
		return u.explain(err)
	}
	if err := u.findNatural(u.mayHit, found); err != nil {
		return err
	}
	hasFreshKey := map[int]bool{}
	for _, probe := range u.fresh {
		hasFreshKey[probe.Row] = true
	}
	conflict, _ := u.original.Expression.(clause.OnConflict)
	skips := conflict.DoNothing || u.original.Expression == nil
	dropped := ignoresErrors(u.db.Statement) && u.db.RowsAffected < int64(len(u.rows))
	// After RETURNING *, GORM has refilled the slice with only the rows that it stored.
	dest := u.db.Statement.ReflectValue
	refilled := dest.Kind() == reflect.Slice && dest.Len() != len(u.rows)
	for _, c := range u.generated {
		stored := found[c.row]
		switch {
		case stored == nil && !hasFreshKey[c.row] && !u.mayHit[c.row] && (!dropped || !c.field.gapless): // no key could have stopped it
		case c.field.gapless && (stored == nil || valueOf(u.storedValue(stored, c)) != c.value):
			return fmt.Errorf("seqplugin: %s: the upsert did not insert row %d, whose gapless number would be lost; insert only new rows, and load a stored one to update it", c.field.label, c.row)
		case stored != nil || refilled:
		case skips && hasFreshKey[c.row]:
			u.rows[c.row].clear(c.field.column)
		default:
			u.plan.uniqueKeys.Delete(u.model.Table())
			return fmt.Errorf("seqplugin: %s: cannot find the row that the upsert wrote for row %d; upsert on a unique key whose values the statement sets and the server stores unchanged", c.field.label, c.row)
		}
	}
	if refilled {
		return nil
	}
	for i, stored := range found {
		for j, column := range u.columns {
			u.rows[i].restore(column, stored[j])
		}
	}
	return nil
}

func (u *upsert) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("seqplugin: %s: checking an upsert against the stored rows: %w; check the database and try again", u.plan.fields[0].label, err)
}
