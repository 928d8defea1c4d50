package seqplugin

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"
)

// plan is what the tags of one model ask for. It is built once per model.
type plan struct {
	model  *schema.Schema
	fields []*field // in declaration order
	err    error

	mapSchema  func() (*schema.Schema, error)
	uniqueKeys sync.Map // quoted table -> []store.Key
}

// planFor returns the model's plan, or nil if it has no tags.
func (p *Plugin) planFor(db *gorm.DB, model *schema.Schema) *plan {
	if cached, ok := p.plans.Load(model); ok {
		return cached.(*plan)
	}
	fields, err := taggedFields(model)
	if err == nil {
		err = p.declare(fields)
	}
	var built *plan
	if err != nil || len(fields) > 0 {
		built = &plan{model: model, fields: fields, err: err}
		namer := db.NamingStrategy
		built.mapSchema = sync.OnceValues(func() (*schema.Schema, error) { return built.parseForMaps(namer) })
	}
	cached, _ := p.plans.LoadOrStore(model, built)
	return cached.(*plan)
}

// parse returns the plan of a model value, with no fields if it has no tags.
func (p *Plugin) parse(db *gorm.DB, model any) (*plan, error) {
	stmt := &gorm.Statement{DB: db}
	if err := stmt.Parse(model); err != nil {
		return nil, fmt.Errorf("seqplugin: %T: %w; pass a pointer to a GORM model", model, err)
	}
	if found := p.planFor(db, stmt.Schema); found != nil {
		return found, found.err
	}
	return &plan{model: stmt.Schema}, nil
}

func (p *Plugin) declare(fields []*field) error {
	for _, f := range fields {
		if p.config.javaInterop && f.gapless && !f.derived() {
			return tagError(f.label, errors.New("WithJavaInterop skips numbers, which gapless forbids; add reset or scope, or drop the option once Java has stopped"))
		}
	}
	return p.sequences.declare(fields)
}

func taggedFields(model *schema.Schema) ([]*field, error) {
	// GORM copies the keys' tags into the many2many join models that it
	// generates, and names those after their table.
	if model.ModelType.Name() == "" && model.Name != "" {
		return nil, nil
	}
	if err := refuseIgnoredTags(model, model.ModelType, nil, nil); err != nil {
		return nil, err
	}
	var fields []*field
	for _, column := range model.Fields {
		value, tagged := seqTag(column.Tag)
		if !tagged || model.FieldsByDBName[column.DBName] != column { // or shadowed
			continue
		}
		f, err := newField(model, column, value)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func seqTag(tags reflect.StructTag) (string, bool) {
	value, ok := tags.Lookup("seq")
	return value, ok && strings.TrimSpace(value) != "-"
}

// refuseIgnoredTags finds tags in t, which lies at path within outer, that GORM
// would never show to the plugin.
func refuseIgnoredTags(model *schema.Schema, t reflect.Type, path []string, outer []reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return nil
	}
	for i := range t.NumField() {
		f := t.Field(i)
		path := append(slices.Clip(path), f.Name)
		isColumn := slices.ContainsFunc(model.Fields, func(c *schema.Field) bool {
			return c.DBName != "" && slices.Equal(c.BindNames, path)
		})
		if _, tagged := seqTag(f.Tag); tagged && !isColumn {
			return tagError(fmt.Sprintf("%s.%s", model.Name, strings.Join(path, ".")),
				errors.New("GORM stores no column for this field; put the tag on an exported integer or string field, of an exported struct if it is embedded"))
		}
		settings := schema.ParseTagSetting(f.Tag.Get("gorm"), ";")
		if embedded := f.Anonymous || settings["EMBEDDED"] != ""; embedded && !isColumn && settings["-"] == "" {
			if err := refuseIgnoredTags(model, f.Type, path, append(outer, t)); err != nil {
				return err
			}
		}
	}
	return nil
}

// parseForMaps returns a private schema under which GORM reads nothing back into
// a slice of maps. With its own, it overwrites the keys or doubles the slice.
func (p *plan) parseForMaps(namer schema.Namer) (*schema.Schema, error) {
	private, err := schema.Parse(reflect.New(p.model.ModelType).Interface(), &sync.Map{}, namer)
	if err != nil {
		return nil, err
	}
	private.FieldsWithDefaultDBValue = nil
	for _, f := range p.fields {
		if column := private.FieldsByDBName[f.column.DBName]; column != nil && column.PrimaryKey {
			column.HasDefaultValue = false
		}
	}
	return private, nil
}
