package gormfill

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/store"
)

// settle runs after the INSERT, and makes memory agree with what is stored.
func (u *upsert) settle() error {
	n := u.numbering
	switch {
	case u.proposal == nil:
		return nil
	case u.trippedOnTwin():
		return u.insertAroundTwins()
	case u.db.Error != nil:
		return u.explainFailure(u.db.Error)
	case u.plain, u.counts && u.db.RowsAffected == int64(len(n.records)):
		if _, changed := u.ledger.deal(func(*cell) bool { return true }); changed {
			return u.insertAgain()
		}
		return nil
	case len(n.cells) == 0 && u.proposal.isHitOnlyBy(u.readBack()):
		return nil
	}
	found, err := u.findAll()
	if err != nil {
		return err
	}
	if err := u.checkFound(found); err != nil {
		return err
	}
	if err := u.uncross(found); err != nil {
		return err
	}
	if u.skippedTwin(found) {
		return u.insertAroundTwins()
	}
	surplus, changed := u.ledger.deal(func(c *cell) bool { return u.used(c, found) })
	if changed {
		return u.insertAgain()
	}
	if err := n.target.sequences.GiveBack(n.target.ctx(), n.target.conn(), surplus); err != nil || u.refilled() {
		return err
	}
	columns := u.readBack()
	for i, stored := range found {
		for _, column := range columns {
			n.records[i].copyFrom(stored, column)
		}
	}
	return nil
}

// refilled reports whether GORM, after RETURNING *, has left only the records that it stored.
func (u *upsert) refilled() bool {
	switch dest := u.db.Statement.ReflectValue; dest.Kind() {
	case reflect.Slice:
		return dest.Len() < len(u.numbering.records)
	case reflect.Array: // which it pads
		return dest.Index(dest.Len() - 1).IsZero()
	}
	return false
}

// findAll returns the stored record that each one became or hit. It asks for a
// lock only where the insert has one, and a snapshot may be too old.
func (u *upsert) findAll() (map[int]record, error) {
	n, finder := u.numbering, u.finder()
	mayHit, found := map[int]bool{}, map[int]record{}
	if u.returned && u.db.RowsAffected == int64(len(n.records)) { // a trigger may skip one
		return maps.Collect(slices.All(n.records)), nil
	}
	for i, may := range u.proposal.mayHit {
		mayHit[i] = may
	}
	if err := finder.byNaturalKeys(mayHit, found, dialect.NoLock, false); err != nil {
		return nil, err
	}
	inserted, err := finder.byFreshKeys(func(i int) bool { _, ok := found[i]; return !ok })
	for i, stored := range inserted {
		found[i], mayHit[i] = stored, false
	}
	if err == nil {
		err = finder.outsidePartialKeys(n.cells, found)
	}
	if err != nil || !n.target.sequences.Dialect().Traits().Upsert.StaleReads {
		return found, err
	}
	if n.target.inTransaction() && !n.ownsTx() {
		for _, c := range n.cells {
			if stored, ok := found[c.record]; ok && c.isIn(stored) {
				mayHit[c.record] = false
			}
		}
		for i := range found {
			if mayHit[i] {
				delete(found, i)
			}
		}
	}
	return found, finder.byNaturalKeys(mayHit, found, dialect.Latest, false)
}

// checkFound refuses an outcome that breaks the rule, and clears the numbers of
// records that were skipped.
func (u *upsert) checkFound(found map[int]record) error {
	n, p := u.numbering, u.proposal
	dropped := ignoresErrors(u.db.Statement) && u.db.RowsAffected < int64(len(n.records))
	for _, c := range n.cells {
		_, ok := found[c.record]
		switch {
		case ok:
		case !p.hasFreshKey[c.record] && !p.mayHit[c.record] && (!dropped || !c.field.tag.Gapless): // no key could have stopped it
		case c.field.tag.Gapless:
			return fmt.Errorf("seqplugin: %s: cannot find what the upsert made of record %d, whose gapless number would be lost; insert only valid records, on a unique key that the statement sets", c.field.label, c.record)
		case u.refilled():
		case !u.updates() && p.hasFreshKey[c.record]:
			n.records[c.record].clear(c.field.column)
		default:
			n.target.forget()
			return fmt.Errorf("seqplugin: %s: cannot find the record that the upsert wrote for record %d; upsert on a unique key whose values the statement sets and the server stores unchanged", c.field.label, c.record)
		}
	}
	if holders := p.holdersOfFreshKeys(found); u.counts && int64(len(holders)) > u.db.RowsAffected {
		return u.errCollision(holders[0])
	}
	return nil
}

// explainFailure tells a generated value that was stored already from other failures.
func (u *upsert) explainFailure(err error) error {
	t, p := u.numbering.target, u.proposal
	class := t.sequences.Dialect().Classify(err)
	switch {
	case class == dialect.Tripped:
		return u.errCollision(-1)
	case class != dialect.Duplicate && !errors.Is(err, gorm.ErrDuplicatedKey):
		return nil
	}
	for _, key := range p.keys {
		named := class == dialect.Duplicate && t.sequences.Dialect().Violates(err, key.Key)
		switch {
		case named && len(key.natural) > 0:
			return nil
		case named && len(key.fresh) > 0:
			return u.errCollision(-1)
		}
	}
	if !u.plain {
		return nil
	}
	t.forget()
	if class != dialect.Duplicate && len(u.numbering.cells) > 0 { // GORM has dropped the key's name
		if p.hasNaturalKeys() {
			return nil
		}
		return u.errCollision(-1)
	}
	return fmt.Errorf("seqplugin: %s: the upsert hit a unique key that is new to this process; try again, or in a transaction %s", u.numbering.model.fields[0].label, store.RunAgain)
}

// errCollision is about record i, or any if that is negative.
func (u *upsert) errCollision(i int) error {
	var names []string
	fields, _ := u.numbering.target.fields(u.numbering.model)
	for _, f := range fields {
		names = append(names, fmt.Sprintf("%s from sequence %q", f.label, f.sequence))
	}
	which := "a record"
	if i >= 0 {
		which = fmt.Sprint("record ", i)
	}
	return fmt.Errorf("%w: %s got a number that is already in use (%s); move the sequence past the stored numbers with Sync or Advance",
		fault.ErrRegressed, which, strings.Join(names, " or "))
}
