package models

import (
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// UpsertForm is one way to write an upsert. MySQL ignores its key.
type UpsertForm struct {
	Name    string
	Updates bool // the name and the number of a row that is hit
	Clause  func(a *apptest.App, key string) clause.Expression
}

// UpsertForms holds the ordinary ways to write an upsert.
var UpsertForms = []UpsertForm{
	{"DoNothing", false, func(*apptest.App, string) clause.Expression { return apptest.DoNothing }},
	{"INSERT IGNORE", false, func(a *apptest.App, _ string) clause.Expression { return a.InsertIgnore() }},
	{"UpdateAll", true, ConflictOn(apptest.UpdateAll)},
	{"DoUpdates", true, ConflictOn(clause.OnConflict{DoUpdates: clause.AssignmentColumns([]string{"no", "name"})})},
}

// ConflictOn returns an UpsertForm's Clause, which aims the conflict at the key.
func ConflictOn(conflict clause.OnConflict) func(*apptest.App, string) clause.Expression {
	return func(_ *apptest.App, key string) clause.Expression {
		keyed := conflict
		keyed.Columns = []clause.Column{{Name: key}}
		return keyed
	}
}
