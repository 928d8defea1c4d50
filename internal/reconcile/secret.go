package reconcile

import (
	"context"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// This file keeps a sequence of codes from printing a code twice.
//
// A scrambled sequence would repeat its codes under another secret, or with other options.
// So a binding ties the sequence to both, by a fingerprint in a row of the sequence table.
//
// A call that moves a counter first calls [AdmitCodes], and a call that only reads or previews a
// code calls [CheckSecret]. Both send nothing once they have passed.

// useAnotherSequence is the advice for a tag that cannot go on with its sequence.
const useAnotherSequence = "give the tag another sequence, with another prefix"

// AdmitCodes refuses a column that would merge two codes, and a secret that would repeat one.
// It stores the sequence's fingerprint if that is missing.
func AdmitCodes(t appdb.Target, f *model.Field) error {
	if err := requireCase(t, f); err != nil || !needsCheck(t, f) {
		return err
	}
	if err := t.ReserveWrite(); err != nil {
		return err
	}
	ctx, b := t.Context(), binding{t.App, t.OnClaimPool(), f}
	bound, err := b.check(ctx)
	if err != nil || bound {
		return err
	}
	if _, err := b.table.Row(ctx, seqrow.ID{Name: f.Sequence}); err != nil { // A misspelled sequence must leave no row.
		return err
	}
	return b.bind(ctx)
}

// CheckSecret refuses a secret with which the field's codes would be misprinted or misread. It writes nothing.
func CheckSecret(t appdb.Target, f *model.Field) error {
	if !needsCheck(t, f) {
		return nil
	}
	_, err := binding{t.App, t.OnClaimPool(), f}.check(t.Context())
	return err
}

func needsCheck(t appdb.Target, f *model.Field) bool {
	if !f.Tag.Coding.Scramble {
		return false
	}
	scheme, known := t.App.MatchingSecrets.Load(f.Sequence)
	return !known || scheme != f.Tag.Scheme()
}

// requireCase refuses a column that ignores letter case, if the field's alphabet has both cases.
func requireCase(t appdb.Target, f *model.Field) error {
	alphabet := f.Tag.Coding.Alphabet
	if alphabet == nil || !alphabet.HasBothCases() {
		return nil
	}
	ignores, err := t.IgnoresCase(f.Column.DBName)
	if err != nil || !ignores {
		return err
	}
	return fault.Tag(f.Label, fmt.Errorf("its column ignores case, so two codes in %s could count as one; "+
		"give it a collation that tells a from A, such as utf8mb4_bin, or use base32 or base36", alphabet))
}

// binding ties the sequence of a scrambled field to one secret and one scheme.
//
// The fingerprint of both is stored before the sequence gives its first number, and the
// first fingerprint wins. So a sequence with numbers and no fingerprint either was not
// scrambled, or has lost that row.
type binding struct {
	app   *appdb.App
	table *store.Table
	field *model.Field
}

// isBound reports whether the sequence has a fingerprint. It refuses that of another secret or scheme.
func (b binding) isBound(ctx context.Context) (bool, error) {
	stored, err := b.table.Fingerprint(ctx, b.field.Sequence)
	if err != nil || stored == 0 {
		return false, err
	}
	return true, b.accept(stored)
}

// check is like isBound, but also refuses a sequence that has given numbers without a fingerprint.
func (b binding) check(ctx context.Context) (bound bool, err error) {
	bound, err = b.isBound(ctx)
	if err != nil || bound || b.field.Source != nil { // A follower's codes cannot repeat the plain numbers of its source.
		return bound, err
	}
	rows, err := b.table.RowsOfSequence(ctx, b.field.Sequence)
	if err != nil || !seqrow.AnyHasGiven(rows) {
		return false, err
	}
	// Another process may have stored the fingerprint and taken those numbers between the two reads.
	bound, err = b.isBound(ctx)
	if err != nil || bound {
		return bound, err
	}
	return false, fault.Sequence(fault.ErrInvalidSequence, b.field.Sequence, "has given numbers, but has no fingerprint of a secret, "+
		"so the codes of %s could repeat them; to turn scramble on, %s; if it was scrambled all along, call Sync",
		b.field.Label, useAnotherSequence)
}

// bind stores the fingerprint. It fails if another process has stored a different one first.
func (b binding) bind(ctx context.Context) error {
	stored, err := b.table.OfferFingerprint(ctx, b.field.Sequence, b.field.Fingerprint())
	if err != nil {
		return err
	}
	return b.accept(stored)
}

// accept refuses a fingerprint that is not the field's, and remembers a match that cannot roll back.
func (b binding) accept(stored int64) error {
	f := b.field
	if stored == f.Fingerprint() {
		if b.table.AppConn() == nil || !b.table.MayBeUncommitted(seqrow.FingerprintName(f.Sequence)) {
			b.app.MatchingSecrets.Store(f.Sequence, f.Tag.Scheme())
		}
		return nil
	}
	return fault.Sequence(fault.ErrInvalidSequence, f.Sequence, "is scrambled with another secret, or with another alphabet, scope, reset "+
		"or fiscal, so the codes of %s could repeat; go back to the WithSecret and the options that it began with, or %s", f.Label, useAnotherSequence)
}

// binding returns a binding whose field is nil unless the sequence is scrambled.
func (s *sequence) binding() binding {
	scrambled := s.firstField(func(f *model.Field) bool { return f.Tag.Coding.Scramble })
	return binding{s.app, s.table, scrambled}
}

// checkSecret refuses strings that are not all scrambled in the way that the sequence is.
// With mayRestore, a sequence may have given numbers and lack its fingerprint.
func (s *sequence) checkSecret(mayRestore bool) error {
	b := s.binding()
	if b.field == nil {
		return s.requireUnscrambled()
	}
	differs := func(f *model.Field) bool {
		return f.Tag.Text && (!f.Tag.Coding.Scramble || f.Tag.Scheme() != b.field.Tag.Scheme())
	}
	if other := s.firstField(differs); other != nil {
		return fault.Tag(other.Label, fmt.Errorf("it shares its sequence with %s, but differs from it in "+
			"scramble, alphabet, scope, reset or fiscal; give each its own", b.field.Label))
	}
	check := b.check
	if mayRestore {
		check = b.isBound
	}
	bound, err := check(s.context())
	s.unbound = !bound
	return err
}

// requireUnscrambled refuses a plain string field on a sequence that is scrambled.
func (s *sequence) requireUnscrambled() error {
	plain := s.firstField(func(f *model.Field) bool { return f.Tag.Text })
	if plain == nil || s.inAudit {
		return nil
	}
	fingerprint, err := s.table.Fingerprint(s.context(), s.name)
	if err != nil || fingerprint == 0 {
		return err
	}
	return fault.Sequence(fault.ErrInvalidSequence, s.name, "has been scrambled, so the plain numbers of %s could repeat its codes; "+
		"put scramble back, or %s; if it has given no number yet, delete the row %q",
		plain.Label, useAnotherSequence, seqrow.FingerprintName(s.name))
}

// bindSecret stores the fingerprint of a scrambled sequence that has none.
func (s *sequence) bindSecret() error {
	if !s.unbound {
		return nil
	}
	return s.binding().bind(s.context())
}

// refuseForeignCodes refuses a stored code that the counter in row is unlikely to have printed.
//
// A string from elsewhere reads as a random number, far ahead of its counter. Only Sync follows
// codes that are ahead at all, and only by a distance that lost claims or an import could explain.
func (s *sequence) refuseForeignCodes(found *finding, row seqrow.Row) error {
	const partsOfTheRange, numbersPerRecord = 10, 100
	allowed := max(row.Span()/partsOfTheRange, found.count*numbersPerRecord)
	if s.inSetup || s.unbound && row.Value > row.Floor() {
		allowed = 0
	}
	if !found.field.Tag.Coding.Scramble || found.highest-max(row.Value, row.Floor()) <= allowed {
		return nil
	}
	return fault.Sequence(fault.ErrInvalidSequence, found.id.Name, "stands at %d, but %s holds %.300q, which reads as %d with this secret; "+
		"if it printed that, check the secret and call Sync, after Advance if it is far behind; if not, %s, "+
		"or leave such strings out of Sync with db.Where",
		row.Value, found.field.Label, found.highestText, found.highest, useAnotherSequence)
}
