package provision

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/mysql"
	"github.com/testcontainers/testcontainers-go/modules/postgres"
)

const defaultImage = "mysql:8.4"

func dockerIsRunning() (running bool) {
	// testcontainers panics when it finds no Docker host.
	defer func() { _ = recover() }()
	provider, err := testcontainers.ProviderDocker.GetProvider()
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return provider.Health(ctx) == nil
}

// startContainer leaves clean-up after a crash to testcontainers' reaper.
func startContainer(image string) (*Server, error) {
	run := runMySQL
	if strings.Contains(image, "postgres") {
		run = runPostgres
	}
	ctr, dsn, err := run(context.Background(), image)
	stop := func() error { return testcontainers.TerminateContainer(ctr) }
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start container %s: %w", image, err), stop())
	}
	return &Server{DSN: dsn, Stop: stop}, nil
}

func runMySQL(ctx context.Context, image string) (_ testcontainers.Container, dsn string, err error) {
	ctr, err := mysql.Run(ctx, image,
		mysql.WithUsername("root"), // tests create databases and users
		mysql.WithDatabase(database),
		testcontainers.WithCmdArgs("--max-connections=500", "--skip-log-bin"),
		publishOnLoopback("3306/tcp", "33060/tcp"),
	)
	if err == nil {
		dsn, err = ctr.ConnectionString(ctx, "parseTime=true")
	}
	return ctr, dsn, err
}

func runPostgres(ctx context.Context, image string) (_ testcontainers.Container, dsn string, err error) {
	ctr, err := postgres.Run(ctx, image,
		postgres.WithDatabase(database),
		testcontainers.WithCmd("postgres", "--max_connections=500"), // the module's own turns fsync off
		postgres.BasicWaitStrategies(),
		publishOnLoopback("5432/tcp"),
	)
	if err == nil {
		dsn, err = ctr.ConnectionString(ctx, "sslmode=disable")
	}
	return ctr, dsn, err
}

func publishOnLoopback(ports ...string) testcontainers.ContainerCustomizer {
	return testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
		host.PortBindings = network.PortMap{}
		for _, port := range ports {
			host.PortBindings[network.MustParsePort(port)] = []network.PortBinding{{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: "0"}}
		}
	})
}
