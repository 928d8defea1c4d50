package gormapi

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

// subject is the tagged field of one record that a call such as Peek asks about.
type subject struct {
	target  appdb.Target
	model   *model.Model
	field   *model.Field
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
	return &subject{target: target, model: m, field: fields[i], record: r, locator: target.Locator()}, nil
}

// subjectOnFirstShard is subjectOf for a call that is given no db.
func subjectOnFirstShard(app *appdb.App, value any, name string) (*subject, error) {
	if _, err := app.Allocator.Table(context.Background(), ""); err != nil {
		return nil, err
	}
	return subjectOf(app, app.Shards()[0].Session(&gorm.Session{NewDB: true}), value, name)
}

// place returns where a new number of the field would count.
func (s *subject) place() (*model.Place, error) { return s.locator.Locate(s.field, s.record) }
