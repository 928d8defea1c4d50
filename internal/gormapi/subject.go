package gormapi

import (
	"context"
	"fmt"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/reconcile"
	"github.com/seqplugin/seqplugin/internal/record"
)

// subject is the tagged field of one record that a call such as Peek asks about.
type subject struct {
	target  appdb.Target
	model   *model.Model
	named   *model.Field // as the caller named it
	field   *model.Field // which takes the number: the named one, or its source
	record  record.Record
	locator model.Locator
}

// subjectOf finds a tagged field by name. A map is a record of db's Model.
func subjectOf(app *appdb.App, db *gorm.DB, value any, name string) (*subject, error) {
	modelValue := value
	if _, isMap := value.(map[string]any); isMap && db.Statement.Model != nil {
		modelValue = db.Statement.Model
	}
	m, err := app.Models.Parse(db, modelValue)
	if err != nil {
		return nil, err
	}
	r, err := record.ToRead(m.Schema, value)
	if err != nil {
		return nil, err
	}
	target, err := app.Route(db, m)
	if err != nil {
		return nil, err
	}
	fields, err := target.Fields(m)
	if err != nil {
		return nil, err
	}
	i := m.IndexOf(name)
	if i < 0 {
		return nil, fmt.Errorf("%w: %s.%s: there is no such tagged field; name one that has a seq tag",
			fault.ErrInvalidTag, m.Schema.Name, printable(name))
	}
	return &subject{target: target, model: m, named: fields[i], field: fields[i].Counted(), record: r, locator: target.Locator()}, nil
}

// subjectOnFirstShard is subjectOf for a call that is given no db.
func subjectOnFirstShard(app *appdb.App, value any, name string) (*subject, error) {
	if _, err := app.Allocator.Table(context.Background(), ""); err != nil {
		return nil, err
	}
	return subjectOf(app, app.Shards()[0].Session(&gorm.Session{NewDB: true}), value, name)
}

// place returns the counter that a new number of the field would come from.
func (s *subject) place() (*model.Place, error) { return s.locator.Locate(s.field, s.record) }

// RowNameOf returns the name of the row that counts for the named field of a record.
func RowNameOf(app *appdb.App, value any, name string) (string, error) {
	s, err := subjectOnFirstShard(app, value, name)
	if err != nil {
		return "", err
	}
	place, err := s.placeAsNumbered(context.Background())
	if err != nil {
		return "", err
	}
	return place.ID.Name, nil
}

// placeAsNumbered returns the record's counter. If the field holds a number, the date printed there decides the period.
func (s *subject) placeAsNumbered(ctx context.Context) (*model.Place, error) {
	place, err := s.place()
	if err != nil {
		return nil, err
	}
	held := s.record.Value(s.field.Column).Text
	if held == "" || place.Period == "" {
		return place, nil
	}
	codes, err := s.codes(ctx, place)
	if err != nil {
		return nil, err
	}
	read, err := s.locator.Read(s.field, s.record, codes)
	if err != nil {
		return nil, err
	}
	if read.Number == 0 && !place.HasDate() {
		return nil, fault.Tag(s.field.Label, fmt.Errorf("the period of %.300q cannot be told, since its format did not print it; "+
			"clear the field, or build the name with RowName", held))
	}
	return &read.Place, nil
}

// codes returns the row codes that the field may have printed. It sends no query if the format prints none.
func (s *subject) codes(ctx context.Context, place *model.Place) ([]string, error) {
	if !s.field.PrintsRowsCode(place) {
		return []string{""}, nil
	}
	table := s.target.Sequences
	if s.target.InTransaction() {
		table = s.target.OnClaimPool()
	}
	return reconcile.Codes(ctx, table, s.field.Sequence)
}

// inTransaction calls do in the app's transaction, or with owns set, in a new one. do gets
// the table of t without the conditions of db, which is the caller's chain.
// explain adds advice to a failure to begin or to commit.
func inTransaction(db *gorm.DB, t appdb.Target, fields []*model.Field, explain func(error) error,
	do func(t appdb.Target, owns bool) error,
) error {
	// dbresolver does not route a BEGIN, so use the pool that it chose for t.
	routed := db.Session(&gorm.Session{NewDB: true, Initialized: true})
	routed.Statement.ConnPool = t.DB.Statement.ConnPool
	routed = routed.Session(&gorm.Session{})

	table := clause.Expr{SQL: t.Table()}
	if t.InTransaction() {
		t.DB = routed.Table("?", table)
		return do(t, false)
	}
	if err := t.LearnForGapless(fields...); err != nil {
		return err
	}
	var err error
	txErr := routed.Transaction(func(tx *gorm.DB) error {
		t.DB = tx.Table("?", table)
		err = do(t, true)
		return err
	})
	if err == nil && txErr != nil {
		return explain(txErr)
	}
	return err
}
