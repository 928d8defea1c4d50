package numbering

import (
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

// Presets returns the gapless numbers that the caller has set. Call it before the
// gapless fields are filled.
func (c *Call) Presets(fields []*model.Field) (presets []Number) {
	for _, f := range fields {
		if !f.Tag.Gapless {
			continue
		}
		for i, r := range c.Records {
			if held := r.Value(f.Column); held != (record.Value{}) {
				presets = append(presets, Number{Record: i, Field: f, Value: held})
			}
		}
	}
	return presets
}

// ErrPreset is the error for a preset that no stored record holds.
func ErrPreset(n Number) error {
	return fmt.Errorf("seqplugin: %s: %w: record %d has a gapless number that is not stored, perhaps from a transaction that rolled back; "+
		"clear the field, or import with db.Clauses(seqplugin.AllowPreset())", n.Field.Label, gorm.ErrInvalidData, n.Record)
}
