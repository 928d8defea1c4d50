package store

import (
	"context"

	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Fingerprint returns the fingerprint that is stored for a sequence, or 0 if there is none.
func (t *Table) Fingerprint(ctx context.Context, sequence string) (int64, error) {
	row, err := t.Row(ctx, seqrow.ID{Name: seqrow.FingerprintName(sequence)})
	if t.IsMissing(err) {
		return 0, nil
	}
	return row.Max, err
}

// OfferFingerprint stores a sequence's fingerprint unless it has one, and returns
// the one that it has then.
func (t *Table) OfferFingerprint(ctx context.Context, sequence string, fingerprint int64) (int64, error) {
	name := seqrow.FingerprintName(sequence)
	if err := t.Define(ctx, seqrow.Row{Name: name, Code: t.DefaultCode(), Max: fingerprint, Step: 1}); err != nil {
		return 0, err
	}
	row, err := t.Row(ctx, seqrow.ID{Name: name})
	return row.Max, err
}
