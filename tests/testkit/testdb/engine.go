package testdb

import (
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/provision"
)

// An Engine is a kind of server. Its value is the name of GORM's dialector.
type Engine string

// The engines. MariaDB counts as MySQL.
const (
	MySQL    Engine = "mysql"
	Postgres Engine = "postgres"
)

// EngineOf returns the engine that a DSN is written for.
func EngineOf(dsn string) Engine {
	if provision.IsPostgres(dsn) {
		return Postgres
	}
	return MySQL
}

// Dialector returns GORM's dialector for a DSN of any engine.
func Dialector(dsn string) gorm.Dialector {
	if EngineOf(dsn) == Postgres {
		return postgres.Open(dsn)
	}
	return mysql.Open(dsn)
}

// DialectorOn returns GORM's dialector for a pool that the app opened itself.
func (e Engine) DialectorOn(pool *sql.DB) gorm.Dialector {
	if e == Postgres {
		return postgres.New(postgres.Config{Conn: pool})
	}
	return mysql.New(mysql.Config{Conn: pool})
}

// Bind rewrites each ? of a query as the engine's placeholder.
func (e Engine) Bind(query string) string {
	for n := 1; e == Postgres && strings.Contains(query, "?"); n++ {
		query = strings.Replace(query, "?", fmt.Sprint("$", n), 1)
	}
	return query
}

// An account is a user of a server, and what differs in making databases there.
type account struct {
	addr                       string
	createOptions, dropOptions string
	// dsn goes through the TCP address via, unless that is empty.
	dsn func(via, database string, params []string) string
}

func accountOf(dsn string) (account, error) {
	if EngineOf(dsn) == Postgres {
		return postgresAccount(dsn)
	}
	return mysqlAccount(dsn)
}

func mysqlAccount(dsn string) (account, error) {
	server, err := mysqldriver.ParseDSN(dsn)
	if err != nil {
		return account{}, err
	}
	format := func(via, database string, params []string) string {
		config := server.Clone()
		config.DBName, config.ParseTime = database, true
		if via != "" {
			config.Net, config.Addr = "tcp", via
		}
		return strings.Join(append([]string{config.FormatDSN()}, params...), "&")
	}
	return account{addr: server.Addr, createOptions: " CHARACTER SET utf8mb4", dsn: format}, nil
}

func postgresAccount(dsn string) (account, error) {
	server, err := pgconn.ParseConfig(dsn)
	if err != nil {
		return account{}, err
	}
	addr := net.JoinHostPort(server.Host, strconv.Itoa(int(server.Port)))
	format := func(via, database string, params []string) string {
		query := url.Values{"sslmode": {"disable"}}
		for _, param := range params {
			name, value, _ := strings.Cut(param, "=")
			query.Set(name, value)
		}
		u := url.URL{
			Scheme: "postgres", User: url.UserPassword(server.User, server.Password), Host: addr, Path: database, RawQuery: query.Encode(),
		}
		if via != "" {
			u.Host = via
		}
		return u.String()
	}
	// A backend may outlast its client for a moment.
	return account{addr: addr, dropOptions: " WITH (FORCE)", dsn: format}, nil
}
