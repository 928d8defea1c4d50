package gormapi

import (
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/record"
)

const updateCallback = "gorm:update"

// registerUpdates keeps an update from a struct, such as a Save, from wiping a stored
// number. The struct may have been loaded before Assign gave its record that number.
func (cb *Callbacks) registerUpdates(db *gorm.DB) error {
	update := db.Callback().Update().Get(updateCallback)
	if update == nil {
		return nil
	}
	return db.Callback().Update().Replace(updateCallback, func(db *gorm.DB) {
		stmt, omits := db.Statement, db.Statement.Omits
		stmt.Omits = append(slices.Clip(omits), cb.blankColumns(db)...)
		update(db)
		stmt.Omits = omits
	})
}

// blankColumns returns the tagged columns that are blank in the struct of an update, and that Select does not name.
func (cb *Callbacks) blankColumns(db *gorm.DB) (columns []string) {
	stmt := db.Statement
	if db.Error != nil || stmt.Schema == nil {
		return nil
	}
	values := reflect.ValueOf(stmt.Dest)
	for values.Kind() == reflect.Pointer {
		values = values.Elem()
	}
	m, _ := cb.app.Models.Of(db, stmt.Schema) // a bad tag is for Create and Setup to report
	if m == nil || values.Kind() != reflect.Struct {
		return nil
	}
	source := gorm.Statement{DB: db, Schema: stmt.Schema}
	if values.Type() != stmt.Schema.ModelType && source.Parse(stmt.Dest) != nil {
		return nil
	}
	for _, f := range m.Fields {
		field := source.Schema.LookUpField(f.Column.DBName)
		if field != nil && record.OfStruct(values).IsBlank(field) && !selectsByName(stmt, field.DBName) {
			columns = append(columns, field.DBName)
		}
	}
	return columns
}

// selectsByName reports whether Select has the column other than through a star, which Save adds.
func selectsByName(stmt *gorm.Statement, column string) bool {
	names := slices.DeleteFunc(slices.Clone(stmt.Selects), func(name string) bool { return strings.HasSuffix(name, "*") })
	selected, _ := (&gorm.Statement{Schema: stmt.Schema, Table: stmt.Table, Selects: names}).SelectAndOmitColumns(false, false)
	return selected[column]
}
