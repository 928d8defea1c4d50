package gormapi

import (
	"fmt"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/upsert"
)

// creation follows one Create of a tagged model through the callbacks. It
// rides in the statement's clauses, which unlike its settings are not passed on
// to associations.
type creation struct {
	callbacks *Callbacks
	db        *gorm.DB
	conn      gorm.ConnPool // the statement's, before GORM began a transaction on it
	call      numbering.Call
	progress  progress
	err       error // the error that the plugin gave the statement, if any

	isAssociation bool // GORM made the statement, to save the associations of another record
	startedEarly  bool // beforeBegin has run
	lockedParents bool // see lockParents
	duplicate     bool // the insert met a unique key

	insert  insertSettings
	upsert  *upsert.Upsert     // nil for a plain insert
	retried []numbering.Number // gapless numbers that the records kept from a Create whose commit got no reply
}

// progress is how far the records have come.
type progress int

const (
	started     progress = iota
	filledEarly          // the fields that depend on nothing have their numbers
	inserting            // GORM's insert runs, with the plugin's settings
	notStored            // the insert failed, or was not sent
	maybeStored          // the reply to a statement that commits was lost
	inserted
	committing
)

const creationClause = "seqplugin:creation"

// Build writes nothing. It only lets a creation be a clause.
func (*creation) Build(clause.Builder) {}

// current returns the statement's creation, if it has one.
func current(db *gorm.DB) *creation {
	c, ok := db.Statement.Clauses[creationClause].Expression.(*creation)
	if !ok || c.db.Statement != db.Statement {
		return nil
	}
	return c
}

// newIfBeginning is currentOrNew for a statement for which GORM is about to begin a transaction, and otherwise nil.
func (cb *Callbacks) newIfBeginning(db *gorm.DB) *creation {
	switch db.Statement.ConnPool.(type) {
	case gorm.TxBeginner, gorm.ConnPoolBeginner:
		if !db.SkipDefaultTransaction {
			return cb.currentOrNew(db)
		}
	}
	return nil
}

// currentOrNew returns the statement's creation, and starts it if need be. It returns
// nil for a model without tags.
func (cb *Callbacks) currentOrNew(db *gorm.DB) *creation {
	stmt := db.Statement
	if c := current(db); c != nil {
		return c
	}
	if db.Error != nil || stmt.Schema == nil {
		return nil
	}
	m, err := cb.app.Models.Of(db, stmt.Schema)
	if m == nil {
		return nil
	}
	c := &creation{callbacks: cb, db: db, conn: stmt.ConnPool, isAssociation: savesAssociation(db)}
	stmt.Clauses[creationClause] = clause.Clause{Expression: c}
	if err == nil && !db.DryRun {
		err = c.startCall(m)
	}
	c.fail(err)
	return c
}

func (c *creation) startCall(m *model.Model) error {
	target, err := c.callbacks.app.Target(c.db, m.Fields[0].Sequence)
	if err != nil {
		return err
	}
	c.call = numbering.NewCall(target, m, nil)
	return c.findRecords()
}

func (c *creation) findRecords() (err error) {
	stmt := c.db.Statement
	if upsert.Is(stmt) {
		stmt.ReflectValue = upsert.WithoutRepeats(stmt.ReflectValue)
	}
	c.call.Records, err = record.ToCreate(stmt)
	return err
}

// beforeBegin does what needs the claim pool while the call holds no connection. Behind
// a pooler, a claim would queue for the connections of the transactions that wait for it.
// It changes no record, since the app's own callbacks may come next.
func (c *creation) beforeBegin() error {
	c.startedEarly = true
	if c.progress != started || !c.willInsert() || !numbering.HasServer(c.call.Target) {
		return nil
	}
	fields, err := c.automaticFields()
	if err == nil {
		err = c.call.Target.LearnForGapless(fields...)
	}
	if err == nil {
		err = c.call.TakeAhead(without(fields, (*model.Field).FillsAfterHooks))
	}
	if c.call.Target.Dialect().Classify(err) == dialect.MissingTable {
		return nil // The transaction may get another table or search path, so the next steps try again.
	}
	return err
}

// beforeHooks fills the fields that depend on nothing, so that the hooks see their numbers.
func (c *creation) beforeHooks() error {
	if c.progress != started || !c.willInsert() {
		return nil
	}
	if c.startedEarly {
		c.call.OwnsTransaction = startedTransaction(c.db)
		if err := c.findRecords(); err != nil { // A callback of the app's may have changed the records since.
			return err
		}
	}
	fields, err := c.automaticFields()
	if err != nil {
		return err
	}
	if _, err := c.call.Fill(without(fields, (*model.Field).FillsAfterHooks), false); err != nil {
		return err
	}
	c.progress = filledEarly
	return nil
}

// beforeInsert fills all that is still blank. It runs after the hooks and
// belongs-to keys, which may have changed the fields, their inputs and the clauses.
func (c *creation) beforeInsert() error {
	if c.progress >= inserting || !c.willInsert() {
		return nil
	}
	if c.progress == started { // The app has removed GORM's hooks, and beforeHooks with them.
		c.call.OwnsTransaction = startedTransaction(c.db)
	}
	c.progress = inserting
	c.insert = settingsOf(c.db)
	written, err := c.writtenFields()
	if err != nil {
		return err
	}
	c.forgetReplaced(written)
	presets := c.presets(written)
	automatic := without(written, isManual)

	if err := c.refuseOmittedInputs(automatic); err != nil {
		return err
	}
	if err := c.lockParents(automatic); err != nil {
		return err
	}
	err = c.fillRest(automatic, written, presets)
	c.learnLockOrder(err)
	if err == nil {
		err = c.call.RequireRoom()
	}
	if err != nil || !c.call.Records[0].IsMap() {
		return err
	}
	return c.insert.protectMaps(&c.call, c.fillsAll(automatic))
}

// fillRest fills the fields, and prepares an upsert. Only an upsert, whose records may be stored already, may
// have gapless numbers that the caller has set (presets), or a blank field whose scope or date is unusable.
func (c *creation) fillRest(fields, written []*model.Field, presets []numbering.Number) error {
	isUpsert := upsert.Is(c.db.Statement)
	if len(presets) > 0 && !isUpsert {
		return numbering.ErrPreset(presets[0])
	}
	if err := c.stampDates(fields); err != nil {
		return err
	}
	c.insert.selectToo(fields, c.call.Records)
	uncopied, err := c.call.CopyFromSources(written, isUpsert) // An import fills manual followers too.
	if err != nil {
		return err
	}
	if !isUpsert && len(c.call.Numbers) == len(fields)*len(c.call.Records) { // All were filled before the hooks.
		return nil
	}
	unplaced, err := c.call.Fill(fields, isUpsert)
	if err != nil || !isUpsert {
		return err
	}
	options := upsert.Options{FillsAll: c.fillsAll(fields), IsAssociation: c.isAssociation, Presets: presets}
	options.Unplaced = slices.Concat(uncopied, unplaced)
	c.upsert = upsert.New(&c.call, options)
	return c.upsert.Prepare()
}

// afterInsert runs before the associations that need the record's key.
func (c *creation) afterInsert() error {
	if c.progress > inserting {
		return nil
	}
	if c.progress < inserting {
		c.progress = notStored
		if !c.willInsert() {
			return nil
		}
		return fmt.Errorf("seqplugin: %s: the callback %s was removed or moved, so numbers cannot be filled before the insert; "+
			"change it with Replace instead", c.call.Model.Schema.Name, insertCallback)
	}
	defer c.insert.restore()
	c.insert.takeReturnedMaps()
	c.progress = c.outcome()
	c.duplicate = c.err == nil && c.failedAsDuplicate()
	if c.duplicate { // Do not wait for finish: other calls may be queueing for this connection with numbers that are taken too.
		c.call.Doubt(c.db.Error)
	}
	if c.upsert == nil {
		return nil
	}
	defer c.upsert.Restore()
	if c.err != nil {
		return nil
	}
	return c.upsert.Settle()
}

func (c *creation) beforeCommit() error {
	err := c.afterInsert()
	if err == nil && c.db.Error == nil {
		c.progress = committing
	}
	return err
}

// finish runs after the commit or rollback.
func (c *creation) finish() error {
	delete(c.db.Statement.Clauses, creationClause)
	insertFailed := c.progress == notStored // even if a callback of the app's has cleared the error
	if c.db.Error == nil && !insertFailed {
		c.fail(c.call.Keep())
	}
	if c.db.Error != nil || insertFailed {
		c.explainCollision()
		c.cleanUp()
	}
	return nil
}

func (c *creation) willInsert() bool { return c.db.Error == nil && len(c.call.Records) > 0 }

// writtenFields returns the tagged fields that the INSERT may write. A field with a Source is left out if its source is.
func (c *creation) writtenFields() ([]*model.Field, error) {
	fields, err := c.call.Target.Fields(c.call.Model)
	if err != nil {
		return nil, err
	}
	var chosen map[string]bool
	var restricted bool
	if stmt := c.db.Statement; len(stmt.Omits)+len(stmt.Selects) > 0 {
		chosen, restricted = stmt.SelectAndOmitColumns(true, false)
	}
	leftOut := func(f *model.Field) bool {
		selected, named := chosen[f.Column.DBName]
		return !f.Column.Creatable || !selected && (named || restricted && f.Tag.Manual)
	}
	return without(fields, func(f *model.Field) bool { return leftOut(f) || leftOut(f.Counted()) }), nil
}

func (c *creation) automaticFields() ([]*model.Field, error) {
	fields, err := c.writtenFields()
	return without(fields, isManual), err
}

// forgetReplaced forgets the numbers that a hook has overwritten, and clears the fields that a hook has omitted. It
// also clears the fields that print such a number again, so that they are filled from what their source holds now.
func (c *creation) forgetReplaced(written []*model.Field) {
	kept := c.call.Numbers[:0]
	for _, n := range c.call.Numbers {
		switch r := c.call.Records[n.Record]; {
		case r.Value(n.Field.Column) != n.Value: // The hook's value stays.
			c.call.NotePreset(n.Field, n.Place, r.Value(n.Field.Column).String())
		case !slices.Contains(written, n.Field), n.Field.Source != nil && numbering.SourceIn(kept, n.Record, n.Field) == nil:
			r.Clear(n.Field.Column)
		default:
			kept = append(kept, n)
		}
	}
	c.call.Numbers = kept
}

// fillsAll reports whether filled has every tagged field that is not manual.
func (c *creation) fillsAll(filled []*model.Field) bool {
	return len(filled) == len(without(c.call.Model.Fields, isManual))
}

func isManual(f *model.Field) bool { return f.Tag.Manual }

// without returns the fields that do not match. It leaves the slice as it is, and copies it only if some do.
func without(fields []*model.Field, matches func(*model.Field) bool) []*model.Field {
	if !slices.ContainsFunc(fields, matches) {
		return fields
	}
	return slices.DeleteFunc(slices.Clone(fields), matches)
}
