// Package gormapi is where GORM's calls meet the library: the create callbacks,
// and Assign, Peek and the other calls on one record.
//
// One Create is a creation, which follows the statement through GORM's callbacks.
// It fills the fields that need nothing but a number before the model's hooks, and
// all others just before the insert; see [Callbacks.Register]. It leaves the numbers to
// package numbering, and an insert with a conflict clause to package upsert. When the
// Create fails, it decides which numbers the records keep.
//
// A gapless number is unconfirmed if its commit got no reply. It is then either
// stored with its record, or free for another one.
package gormapi
