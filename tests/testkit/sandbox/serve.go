package sandbox

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"
)

const startTimeout = 2 * time.Minute

// Serve kills the program that is running, starts a database server, and waits
// until the connector reaches it.
func (s *Sandbox) Serve(connector driver.Connector, program string, args ...string) error {
	if err := s.start(program, args); err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		err := db.PingContext(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-s.running.exited:
			return s.explain(errors.Join(errors.New("the server exited"), s.running.err))
		case <-ctx.Done():
			return s.explain(fmt.Errorf("no answer within %v: %w", startTimeout, err))
		case <-time.After(25 * time.Millisecond):
		}
	}
}
