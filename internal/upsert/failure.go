package upsert

import (
	"errors"
	"fmt"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/runner"
)

// explainFailure tells a collision from the INSERT's other failures, for most of which it returns nil.
func (u *Upsert) explainFailure(err error) error {
	class := u.target.Dialect().Classify(err)
	switch {
	case class == dialect.Tripped:
		return u.errCollision(anyRecord)
	case class == dialect.Duplicate:
		return u.explainDuplicate(err)
	case errors.Is(err, gorm.ErrDuplicatedKey):
		return u.explainTranslatedDuplicate()
	}
	return nil
}

func (u *Upsert) explainDuplicate(err error) error {
	for _, key := range u.proposal.keys {
		switch {
		case !u.target.Dialect().Violates(err, key.Key):
		case len(key.natural) > 0:
			return nil
		case len(key.fresh) > 0:
			return u.errCollision(anyRecord)
		}
	}
	if !u.plan.plainInsert {
		return nil
	}
	u.target.Forget()
	return u.errUnknownKey()
}

// explainTranslatedDuplicate does without the key's name, which GORM has dropped.
func (u *Upsert) explainTranslatedDuplicate() error {
	if !u.plan.plainInsert {
		return nil
	}
	u.target.Forget()
	switch {
	case len(u.call.Numbers) == 0:
		return u.errUnknownKey()
	case u.proposal.hasNaturalKeys():
		return nil
	}
	return u.errCollision(anyRecord)
}

func (u *Upsert) errUnknownKey() error {
	return fmt.Errorf("seqplugin: %s: the upsert hit a unique key that is new to this process; try again, or in a transaction %s",
		u.model.Fields[0].Label, runner.RunAgain)
}

const anyRecord = -1

// errCollision is about the record at position i, or anyRecord.
func (u *Upsert) errCollision(i int) error {
	var names []string
	fields, _ := u.target.Fields(u.model)
	for _, f := range fields {
		names = append(names, fmt.Sprintf("%s from sequence %q", f.Label, f.Sequence))
	}
	which := "a record"
	if i != anyRecord {
		which = fmt.Sprint("record ", i)
	}
	return fmt.Errorf("%w: %s got a number that is already in use (%s); move the sequence past the stored numbers with Sync or Advance",
		fault.ErrRegressed, which, strings.Join(names, " or "))
}
