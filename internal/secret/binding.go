package secret

import (
	"context"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// UseAnotherSequence is the advice for a tag that cannot go on with its sequence.
const UseAnotherSequence = "give the tag another sequence, with another prefix"

// Binding ties a scrambled sequence to one secret and one scheme, since another would repeat its codes.
//
// Their fingerprint is stored before the sequence gives its first number, and the
// first one stored wins. So a sequence with numbers and no fingerprint was not scrambled,
// or has lost that row.
type Binding struct {
	field   *model.Field
	secrets *appdb.Secrets
	table   *store.Table
	onApp   bool // table runs on the app's connection, where a rollback may undo what it sees
}

// BindingAt returns the binding of a field for a call that the app makes through t.
func BindingAt(t appdb.Target, f *model.Field) Binding {
	return Binding{field: f, secrets: &t.App.Secrets, table: t.SequencesOutside(), onApp: !t.Sequences.Caches()}
}

// BindingIn returns the binding of a field for Setup, which runs in no transaction of the app.
func BindingIn(app *appdb.App, table *store.Table, f *model.Field) Binding {
	return Binding{field: f, secrets: &app.Secrets, table: table}
}

// IsBound reports whether the sequence has a fingerprint, and refuses that of another secret or scheme.
func (b Binding) IsBound(ctx context.Context) (bool, error) {
	stored, err := b.table.Fingerprint(ctx, b.field.Sequence)
	if err != nil || stored == 0 {
		return false, err
	}
	return true, b.accept(stored)
}

// check is IsBound that also refuses a sequence which has given numbers without a fingerprint.
func (b Binding) check(ctx context.Context) (bound bool, err error) {
	bound, err = b.IsBound(ctx)
	if err != nil || bound {
		return bound, err
	}
	rows, err := b.table.FamilyOrNone(ctx, b.field.Sequence)
	if err != nil || !seqrow.AnyHasGiven(rows) {
		return false, err
	}
	// A peer may have stored the fingerprint and taken those numbers between the two reads.
	bound, err = b.IsBound(ctx)
	if err != nil || bound {
		return bound, err
	}
	return false, fault.Sequence(fault.ErrInvalidSequence, b.field.Sequence, "has given numbers, but has no fingerprint of a secret, "+
		"so the codes of %s could repeat them; to turn scramble on, %s; if it was scrambled all along, call Sync",
		b.field.Label, UseAnotherSequence)
}

// IsInUse reports whether a scrambled sequence has both its fingerprint and its row.
func (b Binding) IsInUse(ctx context.Context) (bool, error) {
	bound, err := b.check(ctx)
	if err != nil || !bound {
		return false, err
	}
	_, err = b.table.Find(ctx, seqrow.ID{Name: b.field.Sequence})
	if b.table.IsMissing(err) {
		return false, nil
	}
	return err == nil, err
}

// Bind stores the fingerprint, unless a peer comes first.
func (b Binding) Bind(ctx context.Context) error {
	if b.onApp {
		b.secrets.NoteUncommitted(b.field.Sequence)
	}
	stored, err := b.table.OfferFingerprint(ctx, b.field.Sequence, b.field.Fingerprint())
	if err != nil {
		return err
	}
	return b.accept(stored)
}

func (b Binding) accept(stored int64) error {
	sequence := b.field.Sequence
	if stored != b.field.Fingerprint() {
		return b.errMismatch(stored)
	}
	if !b.onApp || !b.secrets.MayBeUncommitted(sequence) {
		b.secrets.NoteMatch(b.field)
	}
	return nil
}

func (b Binding) errMismatch(stored int64) error {
	cause, cure := "another secret", "pass WithSecret the secret that it began with"
	if b.field.SharesSecretWith(stored) {
		cause, cure = "another alphabet, scope, reset or fiscal", "put those options back"
	}
	return fault.Sequence(fault.ErrInvalidSequence, b.field.Sequence, "is scrambled with %s, so the codes of %s could repeat; %s, or %s",
		cause, b.field.Label, cure, UseAnotherSequence)
}
