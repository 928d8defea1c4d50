// Package tests is the module of the tests that need a database, in a folder for each topic.
// It is a module of its own, so that its drivers and tools stay out of an app's go.mod.
package tests
