package model

import (
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm/schema"
)

// findInput looks for name as the tag on column sees it. A column of the struct
// that declares the tag comes first. For anything else, the model does.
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
