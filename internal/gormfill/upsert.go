package gormfill

import (
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
)

// upsert keeps one rule on an insert that may hit stored records: afterwards the
// value in memory is the value that is stored, and no stored number has been
// replaced by a generated one.
//
// With only fresh keys (see proposal) the statement becomes a plain insert.
// Otherwise it is guarded, and the records are read back. It avoids reading
// first what may be absent, since such a read can lock the gap that a rival inserts into.
type upsert struct {
	numbering *numbering
	db        *gorm.DB
	fillsAll  bool   // the statement writes every tagged field that is not manual
	afterRun  func() // follows each run of the INSERT but the first

	original   clause.Clause // the caller's ON CONFLICT, if any
	assigns    []string      // the columns that it updates
	overwrites []string      // those that it sets as proposed, on every hit
	skipped    []unplaced
	proposal   *proposal // nil if GORM refuses the records
	plain      bool      // it became a plain insert
	skips      bool      // it leaves a record that it hits as it is, and does not count it
	counts     bool      // its RowsAffected is the number of records inserted
	returned   bool      // RETURNING brings back all that a read-back would
	ledger     ledger
}

const (
	onConflict = "ON CONFLICT"
	returning  = "RETURNING"
)

func isUpsert(stmt *gorm.Statement) bool {
	_, ok := stmt.Clauses[onConflict]
	return ok || ignoresErrors(stmt)
}

func ignoresErrors(stmt *gorm.Statement) bool {
	insert, _ := stmt.Clauses["INSERT"].Expression.(clause.Insert)
	return strings.Contains(strings.ToUpper(insert.Modifier), "IGNORE")
}

// prepare runs before the INSERT. The records of presets, which are gapless
// numbers that the caller set, and of skipped must be stored already.
func (u *upsert) prepare(presets []cell, skipped []unplaced) error {
	u.original, u.skipped = u.db.Statement.Clauses[onConflict], skipped
	if err := u.propose(); err != nil || u.proposal == nil {
		return err
	}
	if err := u.requireStored(presets); err != nil || u.plain {
		return err
	}
	if u.skips && (!u.counts || !u.proposal.allFresh()) {
		// Afterwards, a record that was there before would pass for one that was inserted.
		found, err := u.finder().byFreshKeys(func(int) bool { return true })
		for i := range found {
			return u.errCollision(i)
		}
		if err != nil {
			return err
		}
	}
	return u.openLedger()
}

// propose works out what the records may hit, and guards the statement.
func (u *upsert) propose() error {
	n, stmt := u.numbering, u.db.Statement
	sent := callbacks.ConvertToCreateValues(stmt) // also spells out UpdateAll
	if u.db.Error != nil || len(sent.Values) != len(n.records) {
		return nil
	}
	table, err := n.target.describe()
	if err != nil {
		return err
	}
	conflict, hasConflict := stmt.Clauses[onConflict].Expression.(clause.OnConflict)
	traits, ignores := n.target.sequences.Dialect().Traits().Upsert, ignoresErrors(stmt)
	var hittable func(dialect.Key) bool
	if traits.HeedsTarget && !ignores {
		hittable = targetOf(conflict)
	}
	u.proposal = newProposal(n, sent, table, hittable)
	if i, collides := u.proposal.collision(); collides {
		return u.errCollision(i)
	}
	if u.plain = !slices.Contains(u.proposal.mayHit, true) && !ignores; u.plain {
		delete(stmt.Clauses, onConflict)
		return nil
	}
	u.assigns, u.overwrites = nil, nil
	for _, a := range conflict.DoUpdates {
		u.assigns = append(u.assigns, a.Column.Name)
		if assignsProposed(a) && (len(conflict.Where.Exprs) == 0 || !traits.HeedsTarget) {
			u.overwrites = append(u.overwrites, a.Column.Name)
		}
	}
	u.skips = !hasConflict || conflict.DoNothing && traits.HeedsTarget
	if !u.skips {
		stmt.AddClause(guard{u}.applyTo(conflict))
		if u.returned = traits.ReturnsInOrder && u.returnsEveryNumber(conflict); u.returned {
			stmt.AddClause(u.returning())
		}
	}
	// GORM scans RETURNING by position, and guesses from their fields which records were skipped.
	batch := len(n.records) > 1
	if batch && u.fillsAll && (u.skips || conflict.DoNothing || len(conflict.Where.Exprs) > 0) {
		if stmt.Schema, err = n.model.keepingTagged(); err != nil {
			return err
		}
	}
	_, returns := stmt.Clauses[returning]
	miscounts := batch && conflict.DoNothing && (returns || len(stmt.Schema.FieldsWithDefaultDBValue) > 0)
	u.counts = u.skips && !miscounts
	return nil
}

// returnsEveryNumber reports whether RETURNING would give each record a line that
// GORM scans into it, and no NULL, which GORM would pass over.
func (u *upsert) returnsEveryNumber(conflict clause.OnConflict) bool {
	stmt := u.db.Statement
	if _, theirs := stmt.Clauses[returning]; theirs || len(conflict.Where.Exprs) > 0 ||
		u.numbering.records[0].entries != nil || !slices.Contains(stmt.BuildClauses, returning) {
		return false
	}
	return !slices.ContainsFunc(u.numbering.model.fields, func(f *field) bool {
		return !f.column.Readable || !f.column.PrimaryKey && !slices.Contains(u.overwrites, f.column.DBName)
	})
}

func assignsProposed(a clause.Assignment) bool {
	return a.Value == clause.Column{Table: "excluded", Name: a.Column.Name}
}

// returning asks for the tagged columns, and for those that GORM would ask for.
func (u *upsert) returning() (list clause.Returning) {
	m := u.numbering.model
	for _, column := range m.schema.Fields {
		tagged := slices.ContainsFunc(m.fields, func(f *field) bool { return f.column == column })
		if tagged || column.Readable && slices.Contains(m.schema.FieldsWithDefaultDBValue, column) {
			list.Columns = append(list.Columns, clause.Column{Name: column.DBName})
		}
	}
	return list
}

// requireStored lets a preset gapless number through only if its record has it already.
func (u *upsert) requireStored(presets []cell) error {
	if len(presets)+len(u.skipped) == 0 {
		return nil
	}
	t, wanted := u.numbering.target, map[int]bool{}
	for _, c := range presets {
		wanted[c.record] = true
	}
	for _, c := range u.skipped {
		wanted[c.record] = true
	}
	if err := t.sequences.ReserveWrite(t.ctx(), t.conn()); err != nil {
		return err
	}
	found := map[int]record{}
	// A record that names its primary key must be that record. The number's own
	// index would find whoever got the number after a rollback.
	if err := u.finder().byNaturalKeys(wanted, found, u.lockOfAHit(), true); err != nil {
		return err
	}
	for _, c := range presets {
		if stored, ok := found[c.record]; !ok || !c.isIn(stored) {
			return errPreset(c)
		}
	}
	for _, c := range u.skipped {
		if _, ok := found[c.record]; !ok {
			return c.why
		}
	}
	return nil
}

// updates reports whether the caller asked to change the records that are hit.
func (u *upsert) updates() bool {
	conflict, _ := u.original.Expression.(clause.OnConflict)
	return u.original.Expression != nil && !conflict.DoNothing
}

// lockOfAHit is the lock that the insert takes on a record that it hits.
func (u *upsert) lockOfAHit() dialect.Lock {
	if u.skips {
		return dialect.Latest
	}
	return dialect.Exclusive
}

// isIn reports whether a stored record holds the cell's value.
func (c cell) isIn(stored record) bool {
	return valueOf(stored.get(c.field.column)).unpadded() == c.value.unpadded()
}

// unpadded drops the spaces that a CHAR column may add.
func (v value) unpadded() value {
	v.text = strings.TrimRight(v.text, " ")
	return v
}

// readBack returns the tagged columns, and those that GORM may have written
// into the wrong records.
func (u *upsert) readBack() (columns []*schema.Field) {
	m := u.numbering.model
	for _, f := range m.fields {
		columns = append(columns, f.column)
	}
	stmt := u.db.Statement
	list, returned := stmt.Clauses[returning].Expression.(clause.Returning)
	// Under a Where, GORM writes the line of one record over another's own values.
	shifts := u.updates() && slices.Contains(stmt.BuildClauses, returning)
	for _, column := range m.schema.Fields {
		byServer := slices.Contains(m.schema.FieldsWithDefaultDBValue, column)
		guessed := byServer && column == m.schema.PrioritizedPrimaryField && column.AutoIncrement
		listed := shifts && u.proposal.positionOf(column.DBName) >= 0 &&
			(len(list.Columns) == 0 || slices.ContainsFunc(list.Columns, func(c clause.Column) bool { return c.Name == "*" || c.Name == column.DBName }))
		misplaced := returned && (listed || byServer) && column.Readable && stmt.Schema != m.schema && u.numbering.records[0].entries == nil
		if (guessed || misplaced) && !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}

func (u *upsert) finder() finder {
	t := u.numbering.target
	return finder{target: t, model: u.numbering.model, proposal: u.proposal, columns: slices.Concat(u.readBack(), u.crossingKeyFields()), ctx: t.ctx(), conn: t.conn(), table: t.table()}
}

func (u *upsert) restoreClause() {
	if u.original.Expression != nil {
		u.db.Statement.Clauses[onConflict] = u.original
	}
	if u.returned {
		delete(u.db.Statement.Clauses, returning)
	}
}
