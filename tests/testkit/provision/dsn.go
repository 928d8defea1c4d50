package provision

import (
	"database/sql"
	"regexp"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

var postgresDSN = regexp.MustCompile(`^postgres(ql)?://|(^|\s)(host|dbname)=`)

// IsPostgres tells a PostgreSQL DSN, as a URL or as keywords, from a MySQL one.
func IsPostgres(dsn string) bool { return postgresDSN.MatchString(dsn) }

// Open returns a pool on a DSN of either engine.
func Open(dsn string) (*sql.DB, error) {
	if IsPostgres(dsn) {
		return sql.Open("pgx", dsn)
	}
	return sql.Open("mysql", dsn)
}
