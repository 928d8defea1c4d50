package gormfill

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// model is a GORM model with its tags bound. It is built once.
type model struct {
	schema *schema.Schema
	fields []*field // in declaration order; use fieldsIn
	err    error

	perTable bool
	byTable  sync.Map // table -> []*field

	// Under these private schemas GORM writes nothing back into the tagged
	// fields, or into any field.
	keepingTagged, keepingAll func() (*schema.Schema, error)
}

// modelOf returns nil for a model without tags.
func (f *Filler) modelOf(db *gorm.DB, s *schema.Schema) *model {
	if cached, ok := f.models.Load(s); ok {
		return cached.(*model)
	}
	m := &model{schema: s}
	if m.fields, m.err = f.bindFields(s); m.err == nil {
		m.perTable = slices.ContainsFunc(m.fields, func(field *field) bool { return field.tag.PerTable })
		m.err = f.declare(slices.DeleteFunc(slices.Clone(m.fields), func(field *field) bool { return field.tag.PerTable }))
	}
	namer := db.NamingStrategy
	m.keepingTagged = sync.OnceValues(func() (*schema.Schema, error) { return m.privateSchema(namer, false) })
	m.keepingAll = sync.OnceValues(func() (*schema.Schema, error) { return m.privateSchema(namer, true) })
	if m.err == nil && len(m.fields) == 0 {
		m = nil
	}
	cached, _ := f.models.LoadOrStore(s, m)
	return cached.(*model)
}

// parse returns the model of a value, with no fields if it has no tags.
func (f *Filler) parse(db *gorm.DB, value any) (*model, error) {
	stmt := &gorm.Statement{DB: db}
	if err := stmt.Parse(value); err != nil {
		return nil, fmt.Errorf("seqplugin: %T: %w: %w; pass a pointer to a GORM model", value, gorm.ErrInvalidData, err)
	}
	if m := f.modelOf(db, stmt.Schema); m != nil {
		return m, m.err
	}
	return &model{schema: stmt.Schema}, nil
}

func (f *Filler) bindFields(s *schema.Schema) (fields []*field, err error) {
	// GORM copies the keys' tags into the many2many join models that it
	// generates, and names those after their table.
	if s.ModelType.Name() == "" && s.Name != "" {
		return nil, nil
	}
	if err := f.config.Tags.refuseIgnored(s, s.ModelType, nil, nil); err != nil {
		return nil, err
	}
	for _, column := range s.Fields {
		value, tagged := f.config.Tags.of(s.ModelType, column.BindNames)
		if !tagged || s.FieldsByDBName[column.DBName] != column { // or shadowed
			continue
		}
		field, err := bindField(s, column, value)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	for _, reader := range fields {
		for _, input := range reader.inputs.all {
			input.generated = input.generated || slices.ContainsFunc(fields, func(f *field) bool { return f.column == input.field && !f.tag.Manual })
		}
	}
	return fields, nil
}

// fieldsIn returns the model's fields as they count in a table, which is given
// without its database.
func (f *Filler) fieldsIn(m *model, table string) ([]*field, error) {
	if !m.perTable {
		return m.fields, nil
	}
	if cached, ok := m.byTable.Load(table); ok {
		return cached.([]*field), nil
	}
	fields := slices.Clone(m.fields)
	for i, shared := range fields {
		if !shared.tag.PerTable {
			continue
		}
		if table == "" {
			return nil, fault.Tag(shared.label, fmt.Errorf("pertable needs a table; name one with db.Table"))
		}
		own := *shared
		own.sequence = table + "." + shared.sequence
		fields[i] = &own
	}
	if err := f.declare(fields); err != nil {
		return nil, err
	}
	cached, _ := m.byTable.LoadOrStore(table, fields)
	return cached.([]*field), nil
}

func (f *Filler) declare(fields []*field) error {
	var uses []alloc.Use
	for _, field := range fields {
		use := alloc.Use{
			Label: field.label, Sequence: field.sequence, Derived: field.tag.Derived(), Gapless: field.tag.Gapless, NoWrap: field.neverWraps(),
			MakesRow: field.createsItsRow(), Limit: field.limitWith,
		}
		if uses = append(uses, use); use.Derived && field.usesOwnRow() {
			use.Derived = false
			uses = append(uses, use)
		}
	}
	return f.numbers.Declare(uses...)
}

// field returns the tagged field with that Go name or column name, if there is one.
func (m *model) field(fields []*field, name string) *field {
	column := m.schema.LookUpField(name)
	if path, _ := pathTo(m.schema.ModelType, name); path != nil {
		column = fieldAt(m.schema, path)
	}
	if i := slices.IndexFunc(fields, func(f *field) bool { return f.column == column }); i >= 0 {
		return fields[i]
	}
	return nil
}

func (m *model) newValue() any { return reflect.New(m.schema.ModelType).Interface() }

func (m *model) newRecord() record { return record{fields: reflect.New(m.schema.ModelType).Elem()} }

// privateSchema is for the insert alone. With its own schema, GORM puts an insert
// id over a map's key, doubles a slice of maps, and takes a filled key as a sign
// that the record was skipped.
func (m *model) privateSchema(namer schema.Namer, keepAll bool) (*schema.Schema, error) {
	private, err := schema.Parse(m.newValue(), &sync.Map{}, namer)
	if err != nil {
		return nil, fmt.Errorf("seqplugin: %s: %w", m.schema.Name, err)
	}
	for _, f := range m.fields {
		if column := private.FieldsByDBName[f.column.DBName]; column != nil && !f.tag.Manual && column.DefaultValueInterface == nil {
			column.HasDefaultValue = false
		}
	}
	private.FieldsWithDefaultDBValue = slices.DeleteFunc(private.FieldsWithDefaultDBValue, func(column *schema.Field) bool {
		return keepAll || !column.HasDefaultValue
	})
	return private, nil
}
