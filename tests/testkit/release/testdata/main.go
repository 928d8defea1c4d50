// This program is built against the last release, in that release's own module of tests.
// It serves the calls of the package release as JSON-RPC, on its standard input and output.
package main

import (
	"context"
	"io"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"strings"

	"github.com/glebarez/sqlite"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seqplugin/seqplugin"
)

type Config struct {
	DSN, Table, IDTag, NoTag string
	FixedStep                bool
}

type Record struct {
	ID       int64
	TenantID int64
	No       string
}

var table string

func (Record) TableName() string { return table }

type Draw struct {
	Name  string
	Count int
}

type App struct {
	db  *gorm.DB
	seq *seqplugin.Plugin
}

func dialector(dsn string) gorm.Dialector {
	switch {
	case strings.HasPrefix(dsn, "postgres://"):
		return postgres.Open(dsn)
	case strings.Contains(dsn, "tcp("), strings.Contains(dsn, "unix("):
		return mysql.Open(dsn)
	default:
		return sqlite.Open(dsn)
	}
}

func (a *App) Open(config Config, _ *struct{}) (err error) {
	var opts []seqplugin.Option
	for field, tag := range map[string]string{"ID": config.IDTag, "No": config.NoTag} {
		if tag != "" {
			opts = append(opts, seqplugin.WithTag(Record{}, field, tag))
		}
	}
	if config.FixedStep {
		opts = append(opts, seqplugin.WithFixedStep())
	}
	table, a.seq = config.Table, seqplugin.New(opts...)
	a.db, err = gorm.Open(dialector(config.DSN), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return err
	}
	return a.db.Use(a.seq)
}

func (a *App) NextN(draw Draw, numbers *[]int64) (err error) {
	*numbers, err = a.seq.NextN(context.Background(), draw.Name, draw.Count)
	return err
}

func (a *App) Create(record Record, created *Record) error {
	*created = record
	return a.db.Create(created).Error
}

func (a *App) Setup(struct{}, *struct{}) error { return a.seq.Setup(context.Background(), &Record{}) }

func (a *App) Sync(struct{}, *struct{}) error { return a.seq.Sync(a.db, &Record{}) }

func (a *App) Audit(_ struct{}, reports *[]seqplugin.Report) (err error) {
	*reports, err = a.seq.Audit(a.db, &Record{})
	return err
}

func (a *App) List(_ struct{}, rows *[]seqplugin.Sequence) (err error) {
	*rows, err = a.seq.List(context.Background())
	return err
}

func main() {
	if err := rpc.Register(&App{}); err != nil {
		panic(err)
	}
	jsonrpc.ServeConn(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout})
}
