package survey

import (
	"context"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

const useAnotherSequence = "give the tag another sequence, with another prefix"

// binding ties a scrambled sequence to one secret and one scheme, since another would repeat its codes.
//
// Their fingerprint is stored before the sequence gives its first number, and the
// first one stored wins. So a sequence with numbers and no fingerprint was not scrambled,
// or has lost that row.
type binding struct {
	field   *model.Field
	secrets *appdb.Secrets
	table   *store.Table
	onApp   bool // table runs on the app's connection, where a rollback may undo what it sees
}

// bindingAt returns the binding of a field for a call that the app makes through t.
func bindingAt(t appdb.Target, f *model.Field) binding {
	return binding{field: f, secrets: &t.App.Secrets, table: t.SequencesOutside(), onApp: !t.Sequences.Caches()}
}

// isBound reports whether the sequence has a fingerprint, and refuses that of another secret or scheme.
func (b binding) isBound(ctx context.Context) (bool, error) {
	stored, err := b.table.Fingerprint(ctx, b.field.Sequence)
	if err != nil || stored == 0 {
		return false, err
	}
	return true, b.accept(stored)
}

// check is isBound that also refuses a sequence which has given numbers without a fingerprint.
func (b binding) check(ctx context.Context) (bound bool, err error) {
	bound, err = b.isBound(ctx)
	if err != nil || bound {
		return bound, err
	}
	rows, err := familyOrNone(ctx, b.table, b.field.Sequence)
	if err != nil || !hasGiven(rows) {
		return false, err
	}
	// A peer may have stored the fingerprint and taken those numbers between the two reads.
	bound, err = b.isBound(ctx)
	if err != nil || bound {
		return bound, err
	}
	return false, fault.Sequence(fault.ErrInvalidSequence, b.field.Sequence, "has given numbers, but has no fingerprint of a secret, "+
		"so the codes of %s could repeat them; to turn scramble on, %s; if it was scrambled all along, call Sync",
		b.field.Label, useAnotherSequence)
}

// bind stores the fingerprint, unless a peer comes first.
func (b binding) bind(ctx context.Context) error {
	if b.onApp {
		b.secrets.NoteUncommitted(b.field.Sequence)
	}
	stored, err := b.table.OfferFingerprint(ctx, b.field.Sequence, b.field.Fingerprint())
	if err != nil {
		return err
	}
	return b.accept(stored)
}

func (b binding) accept(stored int64) error {
	sequence := b.field.Sequence
	if stored != b.field.Fingerprint() {
		return b.errMismatch(stored)
	}
	if !b.onApp || !b.secrets.MayBeUncommitted(sequence) {
		b.secrets.NoteMatch(sequence, b.field.Tag.Scheme())
	}
	return nil
}

func (b binding) errMismatch(stored int64) error {
	cause, cure := "another secret", "pass WithSecret the secret that it began with"
	if b.field.SharesSecretWith(stored) {
		cause, cure = "another alphabet, scope, reset or fiscal", "put those options back"
	}
	return fault.Sequence(fault.ErrInvalidSequence, b.field.Sequence, "is scrambled with %s, so the codes of %s could repeat; %s, or %s",
		cause, b.field.Label, cure, useAnotherSequence)
}

// hasGiven reports whether any of a sequence's rows has given a number.
func hasGiven(rows map[string]seqrow.Row) bool {
	for _, row := range rows {
		if row.Value > row.Floor() {
			return true
		}
	}
	return false
}

// CheckSecret refuses a secret with which the field's codes would be misprinted or misread.
// It writes nothing, and sends nothing once the secret is known to match.
func CheckSecret(t appdb.Target, f *model.Field) error {
	if !needsCheck(t, f) {
		return nil
	}
	_, err := bindingAt(t, f).check(t.Context())
	return err
}

// bindSecret is CheckSecret for a call that will take numbers, so it stores a missing fingerprint.
func bindSecret(t appdb.Target, f *model.Field) error {
	if !needsCheck(t, f) {
		return nil
	}
	if err := t.ReserveWrite(); err != nil {
		return err
	}
	ctx, b := t.Context(), bindingAt(t, f)
	bound, err := b.check(ctx)
	if err != nil || bound {
		return err
	}
	if _, err := b.table.Find(ctx, seqrow.ID{Name: f.Sequence}); err != nil { // a typo must leave no row
		return err
	}
	return b.bind(ctx)
}

func needsCheck(t appdb.Target, f *model.Field) bool {
	return f.Tag.Coding.Scramble && t.App.Secrets.Matched(f.Sequence) != f.Tag.Scheme()
}
