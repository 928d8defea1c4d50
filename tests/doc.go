// Package tests holds the tests of the library that need a database. It is a
// module of its own, so that its drivers and tools stay out of an app's go.mod.
package tests
