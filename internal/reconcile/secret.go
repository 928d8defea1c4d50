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
// So a [Binding] ties the sequence to both, by a fingerprint in a row of the sequence table.
//
// A call that moves a counter first calls [AdmitCodes], and a call that only reads or previews a
// code calls [CheckSecret]. Both send nothing once they have passed.

// UseAnotherSequence is the advice for a tag that cannot go on with its sequence.
const UseAnotherSequence = "give the tag another sequence, with another prefix"

// AdmitCodes refuses a column that would merge two codes, and a secret that would repeat one.
// It stores the sequence's fingerprint if that is missing.
func AdmitCodes(t appdb.Target, f *model.Field) error {
	if err := RequireCase(t, f); err != nil || !needsCheck(t, f) {
		return err
	}
	if err := t.ReserveWrite(); err != nil {
		return err
	}
	ctx, b := t.Context(), Binding{t.App, t.OnClaimPool(), f}
	bound, err := b.Check(ctx)
	if err != nil || bound {
		return err
	}
	if _, err := b.Table.Row(ctx, seqrow.ID{Name: f.Sequence}); err != nil { // A misspelled sequence must leave no row.
		return err
	}
	return b.Bind(ctx)
}

// CheckSecret refuses a secret with which the field's codes would be misprinted or misread. It writes nothing.
func CheckSecret(t appdb.Target, f *model.Field) error {
	if !needsCheck(t, f) {
		return nil
	}
	_, err := Binding{t.App, t.OnClaimPool(), f}.Check(t.Context())
	return err
}

func needsCheck(t appdb.Target, f *model.Field) bool {
	return f.Tag.Coding.Scramble && !t.App.Secrets.Match(f)
}

// RequireCase refuses a column that ignores letter case, if the field's alphabet has both cases.
func RequireCase(t appdb.Target, f *model.Field) error {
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

// RequireUnscrambled refuses a plain string field on a sequence that is scrambled.
func RequireUnscrambled(ctx context.Context, table *store.Table, plain *model.Field) error {
	fingerprint, err := table.Fingerprint(ctx, plain.Sequence)
	if err != nil || fingerprint == 0 {
		return err
	}
	return fault.Sequence(fault.ErrInvalidSequence, plain.Sequence, "has been scrambled, so the plain numbers of %s could repeat its codes; "+
		"put scramble back, or %s; if it has given no number yet, delete the row %q",
		plain.Label, UseAnotherSequence, seqrow.FingerprintName(plain.Sequence))
}

// Binding ties the sequence of a scrambled field to one secret and one scheme.
//
// The fingerprint of both is stored before the sequence gives its first number, and the
// first fingerprint wins. So a sequence with numbers and no fingerprint either was not
// scrambled, or has lost that row.
type Binding struct {
	App   *appdb.App
	Table *store.Table
	Field *model.Field
}

// IsBound reports whether the sequence has a fingerprint. It refuses that of another secret or scheme.
func (b Binding) IsBound(ctx context.Context) (bool, error) {
	stored, err := b.Table.Fingerprint(ctx, b.Field.Sequence)
	if err != nil || stored == 0 {
		return false, err
	}
	return true, b.accept(stored)
}

// Check is IsBound that also refuses a sequence which has given numbers without a fingerprint.
func (b Binding) Check(ctx context.Context) (bound bool, err error) {
	bound, err = b.IsBound(ctx)
	if err != nil || bound {
		return bound, err
	}
	rows, err := b.Table.RowsOfSequence(ctx, b.Field.Sequence)
	if err != nil || !seqrow.AnyHasGiven(rows) {
		return false, err
	}
	// Another process may have stored the fingerprint and taken those numbers between the two reads.
	bound, err = b.IsBound(ctx)
	if err != nil || bound {
		return bound, err
	}
	return false, fault.Sequence(fault.ErrInvalidSequence, b.Field.Sequence, "has given numbers, but has no fingerprint of a secret, "+
		"so the codes of %s could repeat them; to turn scramble on, %s; if it was scrambled all along, call Sync",
		b.Field.Label, UseAnotherSequence)
}

// Bind stores the fingerprint. It fails if another process has stored a different one first.
func (b Binding) Bind(ctx context.Context) error {
	stored, err := b.Table.OfferFingerprint(ctx, b.Field.Sequence, b.Field.Fingerprint())
	if err != nil {
		return err
	}
	return b.accept(stored)
}

// accept refuses a fingerprint that is not the field's, and remembers a match that cannot roll back.
func (b Binding) accept(stored int64) error {
	f := b.Field
	if stored == f.Fingerprint() {
		if b.Table.AppConn() == nil || !b.Table.MayBeUncommitted(seqrow.FingerprintName(f.Sequence)) {
			b.App.Secrets.NoteMatch(f)
		}
		return nil
	}
	cause, cure := "another secret", "pass WithSecret the secret that it began with"
	if f.SharesSecretWith(stored) {
		cause, cure = "another alphabet, scope, reset or fiscal", "put those options back"
	}
	return fault.Sequence(fault.ErrInvalidSequence, f.Sequence, "is scrambled with %s, so the codes of %s could repeat; %s, or %s",
		cause, f.Label, cure, UseAnotherSequence)
}
