package gormfill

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
func (t *Tags) Set(model any, name, value string) error {
	owner := structOf(reflect.TypeOf(model))
	if owner == nil {
		return fmt.Errorf("%w: WithTag got a %T; pass a struct, such as gorm.Model{}", fault.ErrInvalidTag, model)
	}
	label := owner.Name() + "." + name
	path, leaf := pathTo(owner, name)
	if leaf == nil {
		return fault.Tag(label, errors.New("WithTag found no such exported field; pass its Go name"))
	}
	if !tag.Off(value) {
		parsed, err := tag.Parse(value, false)
		if err == nil {
			err = checkType(leaf.Type, parsed.Text)
		}
		if ignored := schema.ParseTagSetting(leaf.Tag.Get("gorm"), ";")["-"]; ignored == "-" || ignored == "all" {
			err = errors.New("GORM stores no column for this field; pass one that it stores")
		}
		if err != nil {
			return fault.Tag(label, fmt.Errorf("WithTag: %w", err))
		}
	}
	if t.byField == nil {
		t.byField = map[fieldPath]string{}
	}
	t.byField[fieldPath{owner, strings.Join(path, ".")}] = value
	return nil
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
		if t = structOf(t); t == nil {
			return nil, nil
		}
		field, ok := t.FieldByName(strings.TrimSpace(name))
		if !ok || !field.IsExported() {
			return nil, nil
		}
		for depth := range field.Index {
			path = append(path, t.FieldByIndex(field.Index[:depth+1]).Name)
		}
		t, leaf = field.Type, &field
	}
	return path, leaf
}

// of returns the tag of the field at path in the struct t: the one set for the
// outermost struct, or else its struct tag.
func (t Tags) of(owner reflect.Type, path []string) (value string, tagged bool) {
	var field reflect.StructField
	for i, name := range path {
		if value, ok := t.byField[fieldPath{owner, strings.Join(path[i:], ".")}]; ok {
			return value, !tag.Off(value)
		}
		if owner == nil {
			return "", false
		}
		field, _ = owner.FieldByName(name)
		owner = structOf(field.Type)
	}
	value, tagged = field.Tag.Lookup("seq")
	return value, tagged && !tag.Off(value)
}

// refuseIgnored finds tags in the struct inner, which lies at path within outer,
// that GORM would never show to the plugin.
func (t Tags) refuseIgnored(model *schema.Schema, inner reflect.Type, path []string, outer []reflect.Type) error {
	if inner == nil || slices.Contains(outer, inner) {
		return nil
	}
	for i := range inner.NumField() {
		f := inner.Field(i)
		path := append(slices.Clip(path), f.Name)
		isColumn := slices.ContainsFunc(model.Fields, func(c *schema.Field) bool {
			return c.DBName != "" && slices.Equal(c.BindNames, path)
		})
		if _, tagged := t.of(model.ModelType, path); tagged && !isColumn {
			return fault.Tag(model.Name+"."+strings.Join(path, "."), errors.New("GORM stores no column for this field; "+
				"put the tag on an exported integer or string field of an exported struct, and tag an embedded struct's field with WithTag"))
		}
		settings := schema.ParseTagSetting(f.Tag.Get("gorm"), ";")
		if embedded := f.Anonymous || settings["EMBEDDED"] != ""; embedded && !isColumn && settings["-"] == "" {
			if err := t.refuseIgnored(model, structOf(f.Type), path, append(outer, inner)); err != nil {
				return err
			}
		}
	}
	return nil
}
