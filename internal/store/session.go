package store

import (
	"context"
	"errors"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

// session is the table on one connection.
type session struct {
	*state
	*description
	conn   dialect.Conn
	joined bool // conn is the app's
}

// run calls do with a session. name is the row concerned, if any.
func (t *Table) run(ctx context.Context, name string, do func(context.Context, session) error) error {
	known, err := t.knownDescription(ctx, name)
	if err != nil {
		return err
	}
	return t.Connect(ctx, name, func(ctx context.Context, conn dialect.Conn) error {
		for {
			s := session{state: t.state, description: known, conn: conn, joined: t.AppConn() != nil}
			var err error
			if known == nil {
				s.description, err = t.describe(ctx, conn)
			}
			if err == nil {
				err = do(ctx, s)
			}
			if !t.mayHaveChanged(err) {
				return err
			}
			t.seen.Clear()
			t.described.Store(nil)
			if known == nil || s.joined {
				return err
			}
			known = nil // once more, with a fresh description
		}
	})
}

// knownDescription returns the table's description, or nil if the session may ask for it
// itself. The app's connection may not, since it may be set to another database or schema.
func (t *Table) knownDescription(ctx context.Context, name string) (*description, error) {
	known := t.described.Load()
	if known != nil || t.AppConn() == nil || !t.caches {
		return known, nil
	}
	err := t.onClaimPool().run(ctx, name, func(_ context.Context, s session) error {
		known = s.description
		return nil
	})
	return known, err
}

// mayHaveChanged reports whether err could come from a stale description.
func (t *Table) mayHaveChanged(err error) bool {
	switch t.dialect.Classify(err) {
	case dialect.MissingTable, dialect.MissingColumn, dialect.TooLarge:
		return true
	default:
		return errors.Is(err, fault.ErrInvalidSequence)
	}
}

// transact runs do in a transaction: the app's, or else one of the library's own.
func (s session) transact(ctx context.Context, do func() error) error {
	if s.joined {
		return do()
	}
	if err := dialect.RequireAutocommit(ctx, s.dialect, s.conn); err != nil {
		return err
	}
	return dialect.Transact(ctx, s.conn, s.dialect.Traits(), do)
}
