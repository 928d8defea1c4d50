package model

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// Model is a GORM model with its tags bound. It does not change.
type Model struct {
	Schema *schema.Schema
	Fields []*Field // in declaration order; their counters are those of FieldsIn

	catalog  *Catalog
	err      error // what is wrong with its tags
	perTable bool
	byTable  sync.Map // table -> []*Field

	keepingTagged, keepingAll func() (*schema.Schema, error)
}

// PerTable reports whether some field has a counter for each table.
func (m *Model) PerTable() bool { return m.perTable }

// FieldsIn returns the fields as they count in a table, which is given without its database.
func (m *Model) FieldsIn(table string) ([]*Field, error) {
	if !m.perTable {
		return m.Fields, nil
	}
	if cached, ok := m.byTable.Load(table); ok {
		return cached.([]*Field), nil
	}
	fields := slices.Clone(m.Fields)
	for i, shared := range fields {
		if !shared.Tag.PerTable {
			continue
		}
		if table == "" {
			return nil, fault.Tag(shared.Label, errors.New("pertable needs a table; name one with db.Table"))
		}
		own := *shared
		own.Sequence = shared.SequenceIn(table)
		fields[i] = &own
	}
	if err := m.catalog.declareFields(fields); err != nil {
		return nil, err
	}
	cached, _ := m.byTable.LoadOrStore(table, fields)
	return cached.([]*Field), nil
}

// IndexOf returns the position in Fields of the one with that Go name or column name, or -1.
func (m *Model) IndexOf(name string) int {
	column := m.Schema.LookUpField(name)
	if path, _ := pathTo(m.Schema.ModelType, name); path != nil {
		column = fieldAt(m.Schema, path)
	}
	return slices.IndexFunc(m.Fields, func(f *Field) bool { return f.Column == column })
}

// NewValue returns a pointer to an empty struct, for GORM's Model.
func (m *Model) NewValue() any { return reflect.New(m.Schema.ModelType).Interface() }

// KeepingTagged returns a schema under which GORM's insert writes nothing back into the tagged fields.
func (m *Model) KeepingTagged() (*schema.Schema, error) { return m.keepingTagged() }

// KeepingAll returns a schema under which GORM's insert writes nothing back at all.
func (m *Model) KeepingAll() (*schema.Schema, error) { return m.keepingAll() }

// privateSchema is for the insert alone. With its own schema, GORM puts an insert
// id over a map's key, doubles a slice of maps, and takes a filled key as a sign
// that the record was skipped.
func (m *Model) privateSchema(namer schema.Namer, keepAll bool) (*schema.Schema, error) {
	private, err := schema.Parse(m.NewValue(), &sync.Map{}, namer)
	if err != nil {
		return nil, fmt.Errorf("seqplugin: %s: %w", m.Schema.Name, err)
	}
	for _, f := range m.Fields {
		column := private.FieldsByDBName[f.Column.DBName]
		if column != nil && !f.Tag.Manual && column.DefaultValueInterface == nil {
			column.HasDefaultValue = false
		}
	}
	private.FieldsWithDefaultDBValue = slices.DeleteFunc(private.FieldsWithDefaultDBValue, func(column *schema.Field) bool {
		return keepAll || !column.HasDefaultValue
	})
	return private, nil
}
