package model

import (
	"fmt"
	"slices"
	"sync"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/format"
)

// Catalog holds the models that one plugin has met. It is safe for concurrent use.
type Catalog struct {
	tags     Tags
	cipher   *format.Cipher
	declare  func(...alloc.Use) error
	models   sync.Map // *schema.Schema -> *Model, nil for one without tags
	settings rowSettings
}

// NewCatalog returns a catalog that tells declare how each tag uses its sequence. cipher may be nil.
func NewCatalog(tags Tags, cipher *format.Cipher, declare func(...alloc.Use) error) *Catalog {
	return &Catalog{tags: tags, cipher: cipher, declare: declare}
}

// Of returns the model of a schema that db has parsed, or nil if it has no tags.
// If a tag is bad, it returns the model and the error, each time.
func (c *Catalog) Of(db *gorm.DB, s *schema.Schema) (*Model, error) {
	cached, ok := c.models.Load(s)
	if !ok {
		cached, _ = c.models.LoadOrStore(s, c.bind(s, db.NamingStrategy))
	}
	m := cached.(*Model)
	if m == nil {
		return nil, nil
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
	m.keepingTagged = sync.OnceValues(func() (*schema.Schema, error) { return m.privateSchema(namer, false) })
	m.keepingAll = sync.OnceValues(func() (*schema.Schema, error) { return m.privateSchema(namer, true) })

	// A pertable field is declared once its table is known.
	shared := slices.DeleteFunc(slices.Clone(fields), func(f *Field) bool { return f.Tag.PerTable })
	m.perTable = len(shared) < len(fields)
	m.err = c.declareFields(shared)
	return m
}

func (c *Catalog) bindFields(s *schema.Schema) (fields []*Field, err error) {
	// GORM copies the keys' tags into the many2many join models that it
	// generates, and names those after their table.
	if s.ModelType.Name() == "" && s.Name != "" {
		return nil, nil
	}
	if err := c.tags.refuseIgnored(s, s.ModelType, nil, nil); err != nil {
		return nil, err
	}
	for _, column := range s.Fields {
		text, tagged := c.tags.of(s.ModelType, column.BindNames)
		shadowed := s.FieldsByDBName[column.DBName] != column
		if !tagged || shadowed {
			continue
		}
		f, err := bindField(s, column, text)
		if err != nil {
			return nil, err
		}
		if err := f.bindCoding(c.cipher); err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	markGeneratedInputs(fields)
	return fields, nil
}

// markGeneratedInputs notes the inputs that are themselves filled by a tag.
func markGeneratedInputs(fields []*Field) {
	for _, reader := range fields {
		for _, in := range reader.inputs.all {
			if slices.ContainsFunc(fields, func(f *Field) bool { return f.Column == in.field && !f.Tag.Manual }) {
				in.generated = true
			}
		}
	}
}

func (c *Catalog) declareFields(fields []*Field) error {
	var uses []alloc.Use
	for _, f := range fields {
		use := f.use()
		uses = append(uses, use)
		if use.Derived && f.UsesOwnRow() { // a record may choose no period, and then counts in the sequence's own row
			use.Derived = false
			uses = append(uses, use)
		}
	}
	if err := c.settings.add(fields); err != nil {
		return err
	}
	return c.declare(uses...)
}
