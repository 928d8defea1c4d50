package secret

import (
	"context"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Admit comes before a field's counter is moved. It refuses a column that would merge
// two codes and a secret that would repeat one. Once it has passed, it sends nothing.
func Admit(t appdb.Target, f *model.Field) error {
	if err := RequireCase(t, f); err != nil {
		return err
	}
	return bindSecret(t, f)
}

// RequireCase refuses a column that ignores letter case, if the field's alphabet has both.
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

// Check refuses a secret with which the field's codes would be misprinted or misread.
// It writes nothing, and sends nothing once the secret is known to match.
func Check(t appdb.Target, f *model.Field) error {
	if !needsCheck(t, f) {
		return nil
	}
	_, err := BindingAt(t, f).check(t.Context())
	return err
}

// bindSecret is Check for a call that will take numbers, so it stores a missing fingerprint.
func bindSecret(t appdb.Target, f *model.Field) error {
	if !needsCheck(t, f) {
		return nil
	}
	if err := t.ReserveWrite(); err != nil {
		return err
	}
	ctx, b := t.Context(), BindingAt(t, f)
	bound, err := b.check(ctx)
	if err != nil || bound {
		return err
	}
	if _, err := b.table.Find(ctx, seqrow.ID{Name: f.Sequence}); err != nil { // a typo must leave no row
		return err
	}
	return b.Bind(ctx)
}

func needsCheck(t appdb.Target, f *model.Field) bool {
	return f.Tag.Coding.Scramble && !t.App.Secrets.Match(f)
}

// AdmitPlain refuses a string field that is not scrambled on a sequence that is. If that has given
// no number yet, and this process does not scramble it, it ceases to be scrambled instead.
func AdmitPlain(ctx context.Context, app *appdb.App, table *store.Table, plain *model.Field) error {
	fingerprint, err := table.Fingerprint(ctx, plain.Sequence)
	if err != nil || fingerprint == 0 {
		return err
	}
	rows, err := table.FamilyOrNone(ctx, plain.Sequence)
	if err != nil {
		return err
	}
	_, exists := rows[plain.Sequence]
	if exists && !seqrow.AnyHasGiven(rows) && !app.Secrets.MatchAny(plain.Sequence) {
		return table.DeleteFingerprint(ctx, plain.Sequence)
	}
	return fault.Sequence(fault.ErrInvalidSequence, plain.Sequence, "has been scrambled, so the plain numbers of %s "+
		"could repeat its codes; put scramble back, or %s", plain.Label, UseAnotherSequence)
}
