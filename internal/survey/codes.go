package survey

import (
	"context"
	"fmt"
	"slices"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/secret"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// textFields returns the sequence's first string field that is scrambled, and its first that is not.
func (s *survey) textFields() (scrambled, plain *model.Field) {
	for _, c := range slices.Backward(s.columns) {
		switch {
		case c.field.Tag.Coding.Scramble:
			scrambled = c.field
		case c.field.Tag.Text:
			plain = c.field
		}
	}
	return scrambled, plain
}

// requireOneScheme refuses scrambled fields of which only one could match the sequence's fingerprint.
func (s *survey) requireOneScheme() error {
	first, _ := s.textFields()
	for _, c := range s.columns {
		if c.field.Tag.Coding.Scramble && c.field.Tag.Scheme() != first.Tag.Scheme() {
			return fault.Tag(c.field.Label, fmt.Errorf("it shares its sequence with %s, which is scrambled with "+
				"another alphabet, scope, reset or fiscal; give each its own", first.Label))
		}
	}
	return nil
}

// setUpCodes is Setup's part in codes. It comes before the sequence's row is created.
func (s *survey) setUpCodes(ctx context.Context, table *store.Table) error {
	if err := s.requireOneScheme(); err != nil {
		return err
	}
	stored, err := s.checkCodeColumns(ctx)
	if err != nil {
		return err
	}
	if err := s.settlePlain(ctx, table); err != nil {
		return err
	}
	scrambled, _ := s.textFields()
	if scrambled == nil {
		return nil
	}
	b := secret.BindingIn(s.app, table, scrambled)
	if inUse, err := b.IsInUse(ctx); err != nil || inUse {
		return err
	}
	for _, c := range stored {
		if err := s.requireWholeRead(ctx, c); err != nil {
			return err
		}
	}
	s.search = &secret.LookAlikeSearch{}
	if err := s.scanAlone(ctx, table, stored); err != nil {
		return err
	}
	lookAlike, in := s.search.Found()
	if lookAlike == "" {
		return b.Bind(ctx)
	}
	if inUse, err := b.IsInUse(ctx); err != nil || inUse { // a busy peer has stored it meanwhile
		return err
	}
	return fault.Sequence(fault.ErrInvalidSequence, s.sequence, "is new, but %s holds %.300q, which it could print again; "+
		"if it printed that with this secret, stop other writers and call Sync; if not, give the format another prefix",
		in.Label, lookAlike)
}

// checkCodeColumns refuses or warns of the columns that do not suit their codes. It
// returns the scrambled ones that exist.
func (s *survey) checkCodeColumns(ctx context.Context) (scrambled []*column, err error) {
	for _, c := range s.columns {
		if c.field.Tag.Coding.IsPlain() {
			continue
		}
		described, err := c.describe()
		if err != nil {
			return nil, err
		}
		exists, err := c.exists(ctx)
		if err != nil {
			return nil, err
		}
		if !exists {
			continue
		}
		if err := secret.RequireCase(c.target, c.field); err != nil {
			return nil, err
		}
		if c.field.Tag.Coding.Scramble {
			s.warnIfScopesCollide(ctx, c.field, described.table)
			scrambled = append(scrambled, c)
		}
	}
	return scrambled, nil
}

// warnIfScopesCollide warns of a mistake that plain numbers show at once, and codes only by chance.
func (s *survey) warnIfScopesCollide(ctx context.Context, f *model.Field, table *dialect.Table) {
	if table == nil {
		return
	}
	isOwnKey := func(key dialect.Key) bool { return slices.Equal(key.Columns, []string{f.Column.DBName}) }
	if f.Tag.HidesAScope() && slices.ContainsFunc(table.Keys, isOwnKey) {
		warn(ctx, s.app, "seqplugin: %s is unique by itself, but its codes are unique only within a scope, so an insert may collide; "+
			"print the scope, add it to the unique index, or remove it from the tag", f.Label)
	}
}

// settlePlain refuses a string that is not scrambled on a sequence that is.
func (s *survey) settlePlain(ctx context.Context, table *store.Table) error {
	scrambled, plain := s.textFields()
	if plain == nil {
		return nil
	}
	if scrambled != nil {
		return fault.Tag(plain.Label, fmt.Errorf("it shares its sequence with %s, which is scrambled; give each its own", scrambled.Label))
	}
	return secret.AdmitPlain(ctx, s.app, table, plain)
}

// checkSecret comes before Audit reads the sequence's codes.
func (s *survey) checkSecret() error {
	if err := s.requireOneScheme(); err != nil {
		return err
	}
	if scrambled, _ := s.textFields(); scrambled != nil {
		return secret.Check(s.target(), scrambled)
	}
	return nil
}

// checkCodesForSync comes before Sync reads the records. Unlike other calls, Sync may
// find no fingerprint, since it is what brings a lost one back.
func (s *survey) checkCodesForSync() error {
	if err := s.requireOneScheme(); err != nil {
		return err
	}
	t := s.target()
	if err := s.settlePlain(t.Context(), t.SequencesOutside()); err != nil {
		return err
	}
	scrambled, _ := s.textFields()
	if scrambled == nil {
		return nil
	}
	bound, err := secret.BindingAt(t, scrambled).IsBound(t.Context())
	s.needsBinding = !bound
	s.needsAllRows = !bound
	return err
}

// refuseForeignCodes comes after Sync has read the records. A string that this secret did
// not print reads as a random number, which is all but sure to be ahead of its counter.
func (s *survey) refuseForeignCodes() error {
	if !s.needsBinding || !seqrow.AnyHasGiven(s.rows) {
		return nil
	}
	for _, found := range s.sortedFindings() {
		if found.field.Tag.Coding.Scramble && found.highest > s.rows[found.id.Name].Value {
			return fault.Sequence(fault.ErrInvalidSequence, s.sequence, "has no fingerprint of a secret, and %s holds strings that "+
				"it cannot have scrambled with this one; pass WithSecret the secret that it began with, or %s",
				found.field.Label, secret.UseAnotherSequence)
		}
	}
	return nil
}

// refuseLeap keeps Sync from following a string that reads as a random number. Such a number is
// as a rule a good part of the range ahead of its counter, with far too few records to fill that.
func (found *finding) refuseLeap(row seqrow.Row) error {
	const partsOfTheRange, numbersPerRecord = 10, 100
	leap := found.highest - max(row.Value, row.Floor())
	plausible := leap <= row.Span()/partsOfTheRange || leap <= found.count*numbersPerRecord
	if plausible || !found.field.Tag.Coding.Scramble {
		return nil
	}
	return fault.Sequence(fault.ErrInvalidSequence, row.Name, "stands at %d, but %s holds a string that reads as %d, so it is unlikely "+
		"to have printed that with this secret; check the secret, and leave other strings out of Sync with db.Where; "+
		"if it did give that number, move it there with Advance", row.Value, found.field.Label, found.highest)
}

// bindForSync comes before Sync moves a counter.
func (s *survey) bindForSync() error {
	if !s.needsBinding {
		return nil
	}
	scrambled, _ := s.textFields()
	return secret.BindingAt(s.target(), scrambled).Bind(s.target().Context())
}
