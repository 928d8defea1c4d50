package model

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// Tags holds the tags that were set in code. The zero value has none.
type Tags struct{ byField map[fieldPath]string }

// fieldPath is a field as a struct reaches it, such as Model.ID.
type fieldPath struct {
	owner reflect.Type
	path  string
}

// Set gives a field of model's type a tag, wherever that type is embedded.
func (t *Tags) Set(model any, name, text string) error {
	owner := structOf(reflect.TypeOf(model))
	if owner == nil {
		return fmt.Errorf("%w: WithTag got a %T; pass a struct, such as gorm.Model{}", fault.ErrInvalidTag, model)
	}
	label := owner.Name() + "." + name
	path, leaf := pathTo(owner, name)
	if leaf == nil {
		return fault.Tag(label, errors.New("WithTag found no such exported field; pass its Go name"))
	}
	if err := checkTagFor(leaf, text); err != nil {
		return fault.Tag(label, fmt.Errorf("WithTag: %w", err))
	}
	if t.byField == nil {
		t.byField = map[fieldPath]string{}
	}
	t.byField[fieldPath{owner, strings.Join(path, ".")}] = text
	return nil
}

// checkTagFor finds what is wrong with a tag in whichever model the field ends up.
func checkTagFor(field *reflect.StructField, text string) error {
	if tag.Off(text) {
		return nil
	}
	if ignored := gormSettings(*field)["-"]; ignored == "-" || ignored == "all" {
		return errors.New("GORM stores no column for this field; pass one that it stores")
	}
	parsed, err := tag.Parse(text, false)
	if err != nil {
		return err
	}
	return checkType(field.Type, parsed.Text)
}

func gormSettings(field reflect.StructField) map[string]string {
	return schema.ParseTagSetting(field.Tag.Get("gorm"), ";")
}

// of returns the tag of the field at path in the struct owner. A tag that was set for an outer
// struct overrides one for an inner struct, and either overrides the struct tag.
func (t Tags) of(owner reflect.Type, path []string) (text string, tagged bool) {
	var field reflect.StructField
	for i, name := range path {
		if text, ok := t.byField[fieldPath{owner, strings.Join(path[i:], ".")}]; ok {
			return text, !tag.Off(text)
		}
		if owner == nil {
			return "", false
		}
		field, _ = owner.FieldByName(name)
		owner = structOf(field.Type)
	}
	text, tagged = field.Tag.Lookup("seq")
	return text, tagged && !tag.Off(text)
}

var errIgnored = errors.New("GORM stores no column for this field; " +
	"put the tag on an exported integer or string field of an exported struct, and tag an embedded struct's field with WithTag")

// refuseIgnored refuses a tag on a field for which GORM has no column. It looks in the struct
// inner, which lies at path. outer lists the structs around inner, to stop at one that embeds itself.
func (t Tags) refuseIgnored(model *schema.Schema, inner reflect.Type, path []string, outer []reflect.Type) error {
	if inner == nil || slices.Contains(outer, inner) {
		return nil
	}
	for i := range inner.NumField() {
		field := inner.Field(i)
		path := append(slices.Clip(path), field.Name)
		if column := fieldAt(model, path); column != nil && column.DBName != "" {
			continue
		}
		if _, tagged := t.of(model.ModelType, path); tagged {
			return fault.Tag(model.Name+"."+strings.Join(path, "."), errIgnored)
		}
		settings := gormSettings(field)
		embedded := field.Anonymous || settings["EMBEDDED"] != ""
		if !embedded || settings["-"] != "" {
			continue
		}
		if err := t.refuseIgnored(model, structOf(field.Type), path, append(outer, inner)); err != nil {
			return err
		}
	}
	return nil
}

// findInput finds the field or method that the tag on column calls name. Columns are looked for
// from the tag's own struct outwards, and methods and unstored fields from the model inwards.
func findInput(s *schema.Schema, column *schema.Field, name string) *input {
	around := column.BindNames[:len(column.BindNames)-1]
	isColumn := func(field *schema.Field) bool { return s.FieldsByDBName[field.DBName] == field }
	for depth := len(around); depth > 0; depth-- {
		if field := fieldIn(s, around[:depth], name); field != nil && isColumn(field) {
			return fieldInput(name, field)
		}
	}
	if field := s.FieldsByDBName[name]; field != nil {
		return fieldInput(name, field)
	}
	for depth := range len(around) + 1 {
		owner, index := structAt(s.ModelType, around[:depth])
		if method, ok := reflect.PointerTo(owner).MethodByName(name); ok {
			return methodInput(method, index)
		}
		field := fieldIn(s, around[:depth], name)
		if field != nil && (field.DBName == "" || isColumn(field)) {
			return fieldInput(name, field)
		}
	}
	if field := s.LookUpField(name); field != nil {
		return fieldInput(name, field)
	}
	return nil
}

// fieldIn returns the field that name selects in the model's struct at path.
func fieldIn(s *schema.Schema, path []string, name string) *schema.Field {
	owner, _ := structAt(s.ModelType, path)
	inner, _ := pathTo(owner, name)
	return fieldAt(s, slices.Concat(path, inner))
}

// fieldAt returns the field at a path of Go names, or nil.
func fieldAt(s *schema.Schema, path []string) *schema.Field {
	for _, field := range s.Fields {
		if slices.Equal(field.BindNames, path) {
			return field
		}
	}
	return nil
}

// structAt returns the struct at path within t, and its index.
func structAt(t reflect.Type, path []string) (inner reflect.Type, index []int) {
	for _, name := range path {
		field, _ := t.FieldByName(name)
		t = structOf(field.Type)
		index = append(index, field.Index...)
	}
	return t, index
}

// structOf returns the struct type behind any pointers, or nil if there is none.
func structOf(t reflect.Type) reflect.Type {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	return t
}

// pathTo spells out a selector, which may leave out embedded structs as Go does.
func pathTo(t reflect.Type, selector string) (path []string, leaf *reflect.StructField) {
	for name := range strings.SplitSeq(selector, ".") {
		owner := structOf(t)
		if owner == nil {
			return nil, nil
		}
		field, ok := owner.FieldByName(strings.TrimSpace(name))
		if !ok || !field.IsExported() {
			return nil, nil
		}
		for depth := range field.Index {
			path = append(path, owner.FieldByIndex(field.Index[:depth+1]).Name)
		}
		t, leaf = field.Type, &field
	}
	return path, leaf
}
