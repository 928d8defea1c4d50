package provision

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/mysql"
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
	ctx := context.Background()
	ctr, err := mysql.Run(ctx, image,
		mysql.WithUsername("root"), // tests create databases and users
		mysql.WithDatabase(database),
		testcontainers.WithCmdArgs("--max-connections=500", "--skip-log-bin"),
		testcontainers.WithHostConfigModifier(publishOnLoopback),
	)
	stop := func() error { return testcontainers.TerminateContainer(ctr) }
	var dsn string
	if err == nil {
		dsn, err = ctr.ConnectionString(ctx, "parseTime=true")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start container %s: %w", image, err), stop())
	}
	return &Server{DSN: dsn, Stop: stop}, nil
}

// publishOnLoopback covers both ports that the MySQL module exposes.
func publishOnLoopback(host *container.HostConfig) {
	anyPort := []network.PortBinding{{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: "0"}}
	host.PortBindings = network.PortMap{
		network.MustParsePort("3306/tcp"):  anyPort,
		network.MustParsePort("33060/tcp"): anyPort,
	}
}
