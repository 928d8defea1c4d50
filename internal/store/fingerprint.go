package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
)

// A scrambled sequence has one more row, whose max is the fingerprint of its secret.
// To every release that is an ordinary sequence which nobody draws from: it derives
// from no other row, and List, Define, Extend and Advance carry it along unchanged.
const (
	fingerprintMark   = ":scramble=ff1" // no tag can name it, for its equals sign
	keptInFingerprint = 50
)

// FingerprintName returns the name of the row that holds a sequence's fingerprint.
func FingerprintName(sequence string) string {
	if len(sequence)+len(fingerprintMark) <= longestWhole {
		return sequence + fingerprintMark
	}
	kept := strings.ToValidUTF8(sequence[:keptInFingerprint], "")
	sum := sha256.Sum256([]byte(sequence))
	return fmt.Sprintf("%s:%x%s", kept, sum[:16], fingerprintMark)
}

// Fingerprint returns the fingerprint that is stored for a sequence, or 0 if there is none.
func (t *Table) Fingerprint(ctx context.Context, sequence string) (int64, error) {
	row, err := t.Find(ctx, ID{Name: FingerprintName(sequence)})
	if t.IsMissing(err) {
		return 0, nil
	}
	return row.Max, err
}

// OfferFingerprint stores a sequence's fingerprint unless it has one, and returns
// the one that it has then.
func (t *Table) OfferFingerprint(ctx context.Context, sequence string, fingerprint int64) (int64, error) {
	name := FingerprintName(sequence)
	if err := t.Define(ctx, Row{Name: name, Code: t.DefaultCode(), Max: fingerprint, Step: 1}); err != nil {
		return 0, err
	}
	row, err := t.Find(ctx, ID{Name: name})
	return row.Max, err
}

// DeleteFingerprint deletes a sequence's fingerprint, if it has one.
func (t *Table) DeleteFingerprint(ctx context.Context, sequence string) error {
	name := FingerprintName(sequence)
	return t.run(ctx, name, func(ctx context.Context, s session) error {
		return s.transact(ctx, func() error {
			var args []any
			query := "DELETE FROM " + s.table + " WHERE " + s.nameIn(&args, []string{name})
			_, err := s.conn.ExecContext(ctx, query, args...)
			return err
		})
	})
}
