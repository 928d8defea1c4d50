package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// Setup checks the models' tags, and creates the table and the rows that are missing.
func Setup(ctx context.Context, app *appdb.App, models []any) error {
	table, err := app.Allocator.Table(ctx, "")
	if err != nil {
		return err
	}
	var shards []*gorm.DB
	for _, shard := range app.Shards() {
		shards = append(shards, shard.Session(&gorm.Session{NewDB: true, Context: ctx, SkipHooks: true, Logger: logger.Discard}))
	}
	sequences, err := newSequences(app, shards, models)
	if err != nil {
		return err
	}
	if err := table.Create(ctx); err != nil {
		return err
	}
	names := make([]string, len(sequences))
	for i, s := range sequences {
		names[i] = s.name
	}
	rows, err := table.Rows(ctx, names)
	if err != nil {
		return err
	}
	for _, s := range sequences {
		s.table, s.inSetup = table, true
		if err := s.setUp(rows); err != nil {
			return err
		}
	}
	return nil
}

// setUp starts the sequence unless it is among rows, and otherwise checks it.
func (s *sequence) setUp(rows map[string]seqrow.Row) error {
	if err := s.checkSecret(false); err != nil {
		return err
	}
	row, exists := rows[s.name]
	if err := s.eachColumn(func(c *column) error { return cmp.Or(c.requireUsable(), c.checkUniqueIndex(!exists)) }); err != nil {
		return err
	}
	if exists {
		return s.checkRow(row)
	}
	startErr := s.start()
	if startErr == nil {
		return nil
	}
	if row, err := s.table.Row(s.context(), s.ownRow()); err == nil { // Another process has started it meanwhile.
		return s.checkRow(row)
	}
	var refusal *fault.TagError
	if !errors.As(startErr, &refusal) {
		return startErr
	}
	return fault.Sequence(fault.ErrNotFound, s.name, "has no row, and Setup cannot tell where its stored numbers stand (%s: %v); "+
		"stop other writers and call Sync, or else Define the row", refusal.Label, refusal.Cause)
}

// requireUsable refuses a column that cannot work.
func (c *column) requireUsable() error {
	f := c.field
	if c.target.Dialect().Traits().HasIdentityColumns || c.hasTimeFloor() { // Otherwise inspect has nothing to refuse.
		if err := c.inspect(); err != nil {
			return err
		}
	}
	if err := requireCase(c.target, f); err != nil && !c.isAbsent(err) {
		return err
	}
	if !f.Tag.Gapless {
		return nil
	}
	if err := c.sequence.table.RequireRollback(c.target.Context(), f.Sequence); err != nil {
		return err
	}
	return c.target.LearnForGapless(f)
}

// checkRow checks a sequence that is in use. It runs at each start of an app, so it asks little.
func (s *sequence) checkRow(row seqrow.Row) error {
	if err := row.Validate(); err != nil {
		return err
	}
	if err := s.bindSecret(); err != nil {
		return err
	}
	if slices.ContainsFunc(s.columns, (*column).hasTimeFloor) {
		if _, err := s.table.Foresee(s.context(), s.ownRow(), row, store.Terms{TimeFloor: true}); err != nil {
			return err // The row cannot hold the clock's numbers.
		}
	}
	for _, c := range s.columns {
		t := c.field.Tag
		if t.Step > 0 && row.Step > t.Step && !t.Gapless {
			s.warn("has step %d, though %s says step=%d, and a tag changes the step of no row that exists; run %s",
				row.Step, c.field.Label, t.Step, s.table.SQLToLowerStep(s.name, t.Step))
		}
		if err := c.requireOneSequenceTable(false); err != nil {
			return err
		}
	}
	return s.followChangedTag(row)
}

// checkUniqueIndex checks the indexes of the column, and of those that print its number.
func (c *column) checkUniqueIndex(isNew bool) (err error) {
	for _, f := range c.model.Fields {
		if err == nil && f.Counted().Column == c.field.Column {
			err = c.checkIndexOf(f, isNew)
		}
	}
	return err
}

// checkIndexOf warns of a column that no unique index protects from repeats. It also looks for an index
// that forbids equal numbers in different scopes. That is refused if the sequence is new, and otherwise warned of.
func (c *column) checkIndexOf(f *model.Field, isNew bool) error {
	t := f.Tag
	if f.SoleKey || t.Cycle || !t.Text && !t.Gapless && len(t.Scopes) == 0 {
		return nil
	}
	if err := c.inspect(); err != nil || c.catalog == nil || c.catalog.View {
		return err
	}
	// A scope that is not stored, such as a tenant with a schema of its own, can be in no index.
	hidden := t.HiddenScopes()
	scopes := slices.DeleteFunc(f.ScopeColumns(), func(scope *schema.Field) bool {
		return !slices.Contains(hidden, scope.Name) && !slices.Contains(hidden, scope.DBName)
	})
	protected := false
	for _, key := range c.catalog.Keys {
		holdsNumber := func(other *model.Field) bool { // A string may be set by itself, so an integer's index does not protect it.
			return other.Counted().Column == c.field.Column && (other.Tag.Text || !t.Text) && key.Has(other.Column.DBName)
		}
		skipsLiveRecords := c.model.DeletedAt != "" && key.Has(c.model.DeletedAt) && !key.NullsMatch // They hold NULL there.
		protected = protected || !skipsLiveRecords && slices.ContainsFunc(c.model.Fields, holdsNumber)
		if !key.Has(f.Column.DBName) {
			continue
		}
		if len(key.Columns) > 1 || key.Where != "" || len(scopes) == 0 || t.FormatFrom != "" {
			continue
		}
		problem := fmt.Sprintf("counts for each %s, which %s does not print, but the unique index %q is on that column alone; "+
			"add the scope to the index, print it, or remove it from the tag", scopes[0].Name, f.Label, key.Name)
		if isNew {
			return fault.Sequence(fault.ErrInvalidTag, c.sequence.name, "%s", problem)
		}
		c.sequence.warn("%s. Until then, its counters pass each other's numbers", problem)
	}
	repeatsByDesign := len(scopes) < len(hidden) || !t.Text && (t.Series.Reset != tag.Never || t.ResetFrom != "")
	if !protected && !repeatsByDesign {
		c.sequence.warn("fills %s, which has no unique index to stop a repeat; declare one in the model, where a record without "+
			"a number must hold NULL, or run %s", f.Label, c.sqlToAddIndex(append(scopes, f.Column)))
	}
	return nil
}

// sqlToAddIndex returns a statement, for a person to run, that makes the fields unique together.
func (c *column) sqlToAddIndex(fields []*schema.Field) string {
	engine := c.target.Dialect()
	columns := make([]string, len(fields))
	for i, field := range fields {
		facts, _ := c.catalog.Column(field.DBName)
		columns[i] = engine.Quote(field.DBName) + facts.KeyLength
	}
	_, tableName := dialect.SplitTable(c.catalog.Name)
	name := c.db.NamingStrategy.IndexName(tableName, c.field.Column.DBName+"_unique")
	return "CREATE UNIQUE INDEX " + engine.Quote(name) + " ON " + c.catalog.Name + " (" + strings.Join(columns, ", ") + ")"
}

// followChangedTag brings a sequence that is in use into line with what a deploy has changed in its tags.
func (s *sequence) followChangedTag(own seqrow.Row) error {
	if err := s.applyStart(own); err != nil {
		return err
	}
	derived := s.firstField(func(f *model.Field) bool { return f.Tag.Derived() })
	f := cmp.Or(derived, s.firstField(func(f *model.Field) bool { return !f.SoleKey }))
	if f == nil || s.binding().field != nil { // A scrambled tag cannot change its counters.
		return nil
	}
	if changed, err := s.countsInOtherRows(f, own); err != nil || !changed {
		return err
	}
	s.columns = slices.DeleteFunc(s.columns, func(c *column) bool { return c.field.Tag.Derived() != f.Tag.Derived() })
	err := s.syncAgain()
	if fault.IsRefusal(err) { // The change is only inferred, so it must not keep the app from starting.
		s.warn("seems to have gained or lost a scope or a period in %s, and Setup cannot tell where its numbers stand; call Sync", f.Label)
		return nil
	}
	return err
}

// applyStart makes the counters that are yet to be created begin at the tag's start. They
// copy the min of the own row, which is left alone if the own row is itself a running counter.
func (s *sequence) applyStart(own seqrow.Row) error {
	f := s.firstField(func(f *model.Field) bool { return f.Tag.Derived() && f.Tag.Start > own.Floor()+1 })
	if f == nil || own.Value > own.Floor() && s.firstField((*model.Field).UsesOwnRow) != nil {
		return nil
	}
	return s.table.RaiseMin(s.context(), own, f.Tag.Start)
}

// countsInOtherRows reports whether the field's tag has gained its first scope or period, or has
// lost its last. The numbers so far then came from the own row and will now come from derived
// rows, or the other way round.
//
// A tag may also change back, to rows that have fallen behind. A string's counter finds that out
// from its table. An integer's counter may not, so its rows are compared by their values.
func (s *sequence) countsInOtherRows(f *model.Field, own seqrow.Row) (bool, error) {
	t := f.Tag
	if !t.Derived() {
		if t.Text && own.Value > 0 {
			return false, nil
		}
		return s.table.HasDerivedRowAbove(s.context(), s.name, own.Value)
	}
	if own.Value == 0 || f.UsesOwnRow() {
		return false, nil
	}
	var behindUpTo int64
	if !t.Text && t.Series.Reset == tag.Never && s.firstField((*model.Field).UsesOwnRow) == nil {
		behindUpTo = own.Value - 1
	}
	caughtUp, err := s.table.HasDerivedRowAbove(s.context(), s.name, behindUpTo)
	return !caughtUp, err
}

// syncAgain moves the counters past the stored numbers that Setup can read.
func (s *sequence) syncAgain() error {
	if err := s.readRows(true); err != nil {
		return err
	}
	if err := s.readUnread(); err != nil {
		return err
	}
	plan, err := s.planSync()
	if err != nil {
		return err
	}
	return plan.apply()
}
