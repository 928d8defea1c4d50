// Package model binds seq tags to the fields of GORM models, finds the counter of
// a record, and prints its number.
//
// A [Catalog] binds each [Model] once. A [Field] is one tag on one column. Its
// inputs are the other fields and methods that the tag reads, such as a scope or
// a date. From those a [Locator] works out a record's [Place]: the row that it
// counts in, and all that is printed beside its number. [Field.Render] then turns
// a number into what the field holds, and [Locator.Read] goes the other way.
//
// Every call that needs a record's counter goes through a Locator, so they all
// agree. The package sends no SQL.
package model

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
)

// Model is a GORM model with its tags bound. It does not change.
type Model struct {
	Schema *schema.Schema
	Fields []*Field // in declaration order, but followers last; only FieldsIn knows the sequence of a pertable field

	PerTable  bool   // some field has a counter for each table
	DeletedAt string // the column of GORM's soft deletes, if any

	// These return schemas under which GORM's insert writes nothing back into the tagged fields, or into any field.
	KeepingTagged, KeepingAll func() (*schema.Schema, error)

	catalog  *Catalog
	err      error       // what is wrong with its tags
	hasTable atomic.Bool // it has been used without naming another table than its own
	byTable  sync.Map    // table -> []*Field
}

// HasFollowers reports whether some field prints the number of another.
func (m *Model) HasFollowers() bool { return m.Fields[len(m.Fields)-1].Source != nil }

// FieldsIn returns the fields as they count in a table, which is given without its database.
func (m *Model) FieldsIn(table string) ([]*Field, error) {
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
		if own.Source != nil {
			own.Source = fields[slices.Index(m.Fields, shared.Source)]
		}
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

// privateSchema returns a copy of the schema for the insert alone. Under the model's real
// schema, GORM would put an insert id over a map's key, double a slice of maps, and take a
// filled key as a sign that the record was skipped.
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

// Catalog holds the models that one plugin has met. It is safe for concurrent use.
type Catalog struct {
	tags    Tags
	cipher  *format.Cipher
	declare func(...alloc.Use) error
	models  sync.Map // *schema.Schema -> *Model, nil for one without tags
	stated  sync.Map // rowOption -> statedValue
}

// NewCatalog returns a catalog that tells declare how each tag uses its sequence. cipher may be nil.
func NewCatalog(tags Tags, cipher *format.Cipher, declare func(...alloc.Use) error) *Catalog {
	return &Catalog{tags: tags, cipher: cipher, declare: declare}
}

// Of returns the model of a schema that db has parsed, or nil if it has no tags.
// For a model with a bad tag, every call returns both the model and the error.
func (c *Catalog) Of(db *gorm.DB, s *schema.Schema) (*Model, error) {
	cached, ok := c.models.Load(s)
	if !ok {
		cached, _ = c.models.LoadOrStore(s, c.bind(s, db.NamingStrategy))
	}
	m := cached.(*Model)
	if m == nil {
		return nil, nil
	}
	if table := db.Statement.Table; !m.hasTable.Load() && (table == "" || table == s.Table) {
		m.hasTable.Store(true)
	}
	return m, m.err
}

// Parse returns the model of a value, with no fields if it has no tags.
func (c *Catalog) Parse(db *gorm.DB, value any) (*Model, error) {
	stmt := &gorm.Statement{DB: db}
	if err := stmt.Parse(value); err != nil {
		return nil, fmt.Errorf("seqplugin: %T: %w: %w; pass a pointer to a GORM model", value, gorm.ErrInvalidData, err)
	}
	m, err := c.Of(db, stmt.Schema)
	if m == nil {
		m = &Model{Schema: stmt.Schema}
	}
	return m, err
}

func (c *Catalog) bind(s *schema.Schema, namer schema.Namer) *Model {
	fields, err := c.bindFields(s)
	if err != nil {
		return &Model{Schema: s, err: err}
	}
	if len(fields) == 0 {
		return nil
	}
	m := &Model{Schema: s, Fields: fields, catalog: c}
	for _, column := range s.Fields {
		if column.IndirectFieldType == reflect.TypeFor[gorm.DeletedAt]() {
			m.DeletedAt = column.DBName
		}
	}
	m.KeepingTagged = sync.OnceValues(func() (*schema.Schema, error) { return m.privateSchema(namer, false) })
	m.KeepingAll = sync.OnceValues(func() (*schema.Schema, error) { return m.privateSchema(namer, true) })

	// A pertable field is declared once its table is known.
	shared := slices.DeleteFunc(slices.Clone(fields), func(f *Field) bool { return f.Tag.PerTable })
	m.PerTable = len(shared) < len(fields)
	m.err = c.declareFields(shared)
	return m
}

func (c *Catalog) bindFields(s *schema.Schema) (fields []*Field, err error) {
	// GORM generates a join model for each many2many, and copies the keys' tags into it.
	// Only such a model has a name although its Go type has none.
	if s.ModelType.Name() == "" && s.Name != "" {
		return nil, nil
	}
	if err := c.tags.refuseIgnored(s, s.ModelType, nil, nil); err != nil {
		return nil, err
	}
	var followers []*Field
	for _, column := range s.Fields {
		text, tagged := c.tags.of(s.ModelType, column.BindNames)
		shadowed := s.FieldsByDBName[column.DBName] != column
		if !tagged || shadowed {
			continue
		}
		switch f, err := newField(s, column, text, c.cipher); {
		case err != nil:
			return nil, err
		case f.Tag.Source != "":
			followers = append(followers, f)
		default:
			fields = append(fields, f)
		}
	}
	fields = append(fields, followers...)
	for _, f := range fields {
		if err := f.bind(s, fields); err != nil {
			return nil, err
		}
	}
	for _, reader := range fields {
		for _, in := range reader.inputs.all {
			fills := func(f *Field) bool { return f.Column == in.field && !f.Tag.Manual }
			in.generated = in.generated || slices.ContainsFunc(fields, fills)
		}
	}
	return fields, nil
}

// declareFields tells the allocator how the fields use their sequences.
func (c *Catalog) declareFields(fields []*Field) error {
	var uses []alloc.Use
	for _, f := range fields {
		if err := cmp.Or(c.requireAgreement(f, "start", f.Tag.Start), c.requireAgreement(f, "step", f.Tag.Step)); err != nil {
			return err
		}
		use := f.use()
		uses = append(uses, use)
		if use.Derived && f.UsesOwnRow() { // a record may choose no period, and then counts in the sequence's own row
			use.Derived = false
			uses = append(uses, use)
		}
	}
	return c.declare(uses...)
}

type rowOption struct{ sequence, option string }

type statedValue struct {
	value int64
	label string // of the field whose tag gave the value
}

// requireAgreement refuses a start or a step that contradicts an earlier tag of the same
// sequence, since a new row would depend on which model came first. 0 means that the tag gives none.
func (c *Catalog) requireAgreement(f *Field, option string, value int64) error {
	if value == 0 {
		return nil
	}
	stored, _ := c.stated.LoadOrStore(rowOption{f.Sequence, option}, statedValue{value, f.Label})
	if first := stored.(statedValue); first.value != value {
		return fault.Tag(f.Label, fmt.Errorf("it says %s=%d, but %s says %[1]s=%[4]d for the same sequence %q; make them agree",
			option, value, first.label, first.value, f.Sequence))
	}
	return nil
}

// Seen returns the models with valid tags that the catalog has met, in the order of their tables.
// It leaves out a struct that was only ever written to another table, such as a form.
func (c *Catalog) Seen() (models []*Model) {
	for _, cached := range c.models.Range {
		if m := cached.(*Model); m != nil && m.err == nil && m.hasTable.Load() {
			models = append(models, m)
		}
	}
	slices.SortFunc(models, func(a, b *Model) int { return cmp.Compare(a.Schema.Table, b.Schema.Table) })
	return models
}
