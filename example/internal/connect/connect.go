// Package connect picks the GORM driver for the DSN that an example is given.
package connect

import (
	"regexp"

	"github.com/glebarez/sqlite"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

var postgresDSN = regexp.MustCompile(`^postgres(ql)?://|(^|\s)(host|dbname)=`)

// To returns the dialector for a PostgreSQL or MySQL DSN, or for SQLite in memory if it is empty.
func To(dsn string) gorm.Dialector {
	switch {
	case dsn == "":
		return sqlite.Open(":memory:")
	case postgresDSN.MatchString(dsn):
		return postgres.Open(dsn)
	default:
		return mysql.Open(dsn)
	}
}
