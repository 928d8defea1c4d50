package store

import (
	"errors"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
)

var (
	errRowMoved = errors.New("its locked row changed, so the transaction has ended")
	errNoRow    = errors.New("has no row")
)

func (s session) errNoRow(name string) error {
	s.seen.Delete(name)
	return fault.Sequence(fault.ErrNotFound, name, "%w in %s; check the name, or create it with Setup or Define", errNoRow, s.name)
}

// IsMissing reports whether err would be cured by creating a row, or the table and a row.
func (t *Table) IsMissing(err error) bool {
	noTable := errors.Is(err, fault.ErrNotFound) && t.dialect.Classify(err) == dialect.MissingTable
	return noTable || errors.Is(err, errNoRow)
}
