package gormapi

import (
	"context"
	"fmt"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// subject is the tagged field of one record that a call such as Peek asks about.
type subject struct {
	target  appdb.Target
	model   *model.Model
	named   *model.Field // as the caller named it
	field   *model.Field // the field that takes the number: the named one, or its source
	record  record.Record
	locator model.Locator
}

// subjectOf finds a tagged field by name, for the named call. A map is a record of db's Model.
func subjectOf(app *appdb.App, db *gorm.DB, call string, value any, name string) (*subject, error) {
	if err := appdb.Usable(db, call); err != nil {
		return nil, err
	}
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
	return subjectOf(app, app.Shards()[0].Session(&gorm.Session{NewDB: true}), "", value, name)
}

// RowNameOf returns the name of the row that counts for the named field of a record.
func RowNameOf(app *appdb.App, value any, name string) (string, error) {
	s, err := subjectOnFirstShard(app, value, name)
	if err != nil {
		return "", err
	}
	place, err := s.placeAsNumbered()
	if err != nil {
		return "", err
	}
	return place.ID.Name, nil
}

// placeAsNumbered returns the record's counter. If the field holds a number, the date printed there decides the period.
func (s *subject) placeAsNumbered() (*model.Place, error) {
	place, err := s.locator.Locate(s.field, s.record)
	if err != nil {
		return nil, err
	}
	held := s.record.Value(s.field.Column).Text
	if held == "" || place.Period == "" {
		return place, nil
	}
	codes, err := codesBehind(s.target, s.field, place, held)
	if err != nil && !s.target.Sequences.IsMissing(err) {
		return nil, err
	}
	read, err := s.locator.Read(s.field, s.record, append(codes, s.target.Sequences.DefaultCode()))
	if err != nil {
		return nil, err
	}
	if read.Number == 0 && !place.HasDate {
		return nil, fault.Tag(s.field.Label, fmt.Errorf("the period of %.300q cannot be told, since its format did not print it; "+
			"clear the field, or build the name with RowName", held))
	}
	return &read.Place, nil
}

// codesBehind returns the codes of the few rows that may have numbered a text. It sends no query if the format prints none.
func codesBehind(t appdb.Target, f *model.Field, place *model.Place, text string) (codes []string, err error) {
	if !f.PrintsRowsCode(place) {
		return nil, nil
	}
	table, names := t.Sequences, f.RowsBehind(place, text)
	if t.InTransaction() {
		table = t.OnClaimPool()
	}
	rows, err := table.Rows(t.Context(), names)
	if err == nil && len(rows) == 0 { // Row is called only for its error about the missing sequence.
		_, err = table.Row(t.Context(), seqrow.ID{Name: f.Sequence})
	}
	for _, name := range names {
		if row, ok := rows[name]; ok && !slices.Contains(codes, row.Code) {
			codes = append(codes, row.Code)
		}
	}
	return codes, err
}

// inTransaction calls do in the app's transaction if there is one. Otherwise it begins one, and tells do so with
// owns. The target that do gets has the table of t, but none of the conditions of db, which is the caller's chain.
func inTransaction(db *gorm.DB, t appdb.Target, fields []*model.Field, do func(t appdb.Target, owns bool) error) error {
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
		return fmt.Errorf("seqplugin: %s: %w; check the database and try again", fields[0].Label, txErr)
	}
	return err
}
