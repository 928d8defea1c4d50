package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/seqplugin/seqplugin/internal/fault"
)

// MySQL's error numbers.
const (
	codeUnknownColumn   = 1054
	codeDuplicate       = 1062
	codeNoSuchTable     = 1146
	codeUnknownVariable = 1193
	codeLockTimeout     = 1205
	codeDeadlock        = 1213 // also a Galera certification conflict
	codeOutOfRange      = 1264
	codeTooLong         = 1406
	codeKilled          = 1927
)

var (
	errPoolBusy     = errors.New("timed out waiting for a connection")
	errNoAutocommit = errors.New("the pool has autocommit off or chains its transactions, so a claim could roll back")
)

func hasCode(err error, codes ...uint16) bool {
	var server *mysql.MySQLError
	return errors.As(err, &server) && slices.Contains(codes, server.Number)
}

// sqliteSays matches on SQLite's own wording, since no driver for it is linked.
func sqliteSays(err error, text string) bool {
	return err != nil && strings.Contains(err.Error(), text)
}

// IsDuplicate reports whether err is the violation of a unique key.
func IsDuplicate(err error) bool {
	return hasCode(err, codeDuplicate) || sqliteSays(err, "UNIQUE constraint failed")
}

func isMissingTable(err error) bool {
	return hasCode(err, codeNoSuchTable) || sqliteSays(err, "no such table")
}

func isMissingColumn(err error) bool {
	return hasCode(err, codeUnknownColumn) || sqliteSays(err, "no such column")
}

func isLockConflict(err error) bool {
	return hasCode(err, codeDeadlock, codeLockTimeout) || sqliteSays(err, "database is locked")
}

func isLostConnection(err error) bool {
	return errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn) || hasCode(err, codeKilled)
}

// explain turns a driver's error into one that names the sequence and the remedy.
func (t *Table) explain(ctx context.Context, name string, err error) error {
	if err == nil || fault.IsRefusal(err) {
		return err
	}
	subject := fmt.Sprintf("sequence %q", name)
	if name == "" {
		subject = "table " + t.quoted.Table
	}
	advice := "check the database and try again"
	switch {
	case isMissingTable(err):
		return fmt.Errorf("%w: %s: %w; create the table with Setup or AutoMigrate, or name it with WithTable", fault.ErrNotFound, subject, err)
	case isMissingColumn(err):
		return fmt.Errorf("%w: %s: %w; name the table's columns with WithColumns, and use NoColumn for a missing code or min",
			fault.ErrInvalidSequence, subject, err)
	case errors.Is(err, errNoAutocommit):
		advice = "give WithClaimPool a pool with autocommit=1 and completion_type=0"
	case errors.Is(err, errPoolBusy) && t.config.SQLite:
		advice = "on SQLite, call this outside transactions"
	case errors.Is(err, errPoolBusy) && !t.config.OwnPool:
		advice = "give claims a pool of their own with WithClaimPool"
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		advice = "look for an unreachable server or a transaction that locks the row, or raise WithTimeout"
		if !errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		}
	case isLockConflict(err):
		advice = "roll back and run the whole transaction again"
	}
	return fmt.Errorf("seqplugin: %s: %w; %s", subject, err, advice)
}
