// Package models holds the GORM models that several folders of tests share, each with
// the helpers that store and check its records. A model that one folder uses stays there.
package models
