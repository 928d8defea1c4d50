// This file is added to each whole program of the manual.
package prelude

import (
	"os"
	"regexp"

	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

var serverDSN = os.Getenv("MANUAL_DSN")

// orServer returns the dialector that the program asks for, unless the test names a server.
func orServer(asked gorm.Dialector) gorm.Dialector {
	switch dsn := serverDSN; {
	case dsn == "":
		return asked
	case regexp.MustCompile(`^postgres(ql)?://|(^|\s)(host|dbname)=`).MatchString(dsn):
		return postgres.Open(dsn)
	default:
		return mysql.Open(dsn)
	}
}
