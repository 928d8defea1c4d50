// Package provision gets a MySQL, MariaDB or PostgreSQL server for tests and demos.
package provision

import (
	"errors"
	"fmt"
	"os"

	"github.com/seqplugin/seqplugin/tests/testkit/mysqld"
	"github.com/seqplugin/seqplugin/tests/testkit/postgres"
	"github.com/seqplugin/seqplugin/tests/testkit/sandbox"
)

const (
	// DSNEnv names the environment variable that holds the DSN of a running server.
	DSNEnv = "SEQPLUGIN_DSN"
	// ImageEnv names the environment variable that holds a container
	// image, to be used even if the machine has a server binary.
	ImageEnv = "SEQPLUGIN_IMAGE"

	database = "seqplugin"
)

// ErrNoServer is returned by Get when there is no way to get a server.
var ErrNoServer = errors.New("no database server: " + DSNEnv + " is not set, no mysqld or mariadbd is installed, and Docker is not running")

// A Server is a server that is ready for connections.
type Server struct {
	// DSN reaches the server. On a throwaway server it names an empty database.
	DSN string
	// Stop removes a throwaway server, and leaves the user's own alone.
	Stop func() error
}

// Get returns the server in DSNEnv, else starts the one that ImageEnv or
// postgres.BinaryEnv names, else a local MySQL or MariaDB, else a container.
// Durable makes a local binary flush each commit, as containers do.
func Get(durable bool) (*Server, error) {
	if dsn := os.Getenv(DSNEnv); dsn != "" {
		return &Server{DSN: dsn, Stop: func() error { return nil }}, nil
	}
	if image := os.Getenv(ImageEnv); image != "" {
		return startContainer(image)
	}
	if os.Getenv(postgres.BinaryEnv) != "" {
		server, err := postgres.Start(postgres.Options{Durable: durable})
		if err != nil {
			return nil, err
		}
		return withDatabase(server)
	}
	binary, err := mysqld.Find()
	switch {
	case err == nil:
		return Local(mysqld.Options{Binary: binary, Durable: durable})
	case !errors.Is(err, sandbox.ErrNotInstalled):
		return nil, err
	case dockerIsRunning():
		return startContainer(defaultImage)
	default:
		return nil, ErrNoServer
	}
}

// Local starts a throwaway server from a local MySQL or MariaDB binary.
func Local(opts mysqld.Options) (*Server, error) {
	server, err := mysqld.Start(opts)
	if err != nil {
		return nil, err
	}
	return withDatabase(server)
}

type throwaway interface {
	DSN(database string) string
	Stop() error
}

func withDatabase(server throwaway) (*Server, error) {
	if err := createDatabase(server.DSN("")); err != nil {
		return nil, errors.Join(fmt.Errorf("create database: %w", err), server.Stop())
	}
	return &Server{DSN: server.DSN(database), Stop: server.Stop}, nil
}

func createDatabase(dsn string) error {
	db, err := Open(dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec("CREATE DATABASE " + database)
	return err
}
