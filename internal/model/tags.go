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

// of returns the tag of the field at path in the struct owner: the one set for the
// outermost struct, or else its struct tag.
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

// refuseIgnored finds tags that GORM would never show to the plugin. It looks in
// the struct inner, which lies at path within the structs outer.
func (t Tags) refuseIgnored(model *schema.Schema, inner reflect.Type, path []string, outer []reflect.Type) error {
	if inner == nil || slices.Contains(outer, inner) {
		return nil
	}
	for i := range inner.NumField() {
		field := inner.Field(i)
		path := append(slices.Clip(path), field.Name)
		isColumn := slices.ContainsFunc(model.Fields, func(c *schema.Field) bool {
			return c.DBName != "" && slices.Equal(c.BindNames, path)
		})
		if isColumn {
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
