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
