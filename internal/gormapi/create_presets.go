package gormapi

import (
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/record"
)

const allowPresetSetting = "seqplugin:allow_preset"

// AllowPreset is the clause that lets a statement insert gapless numbers that are set.
type AllowPreset struct{}

// ModifyStatement uses a setting because GORM passes those on to associations.
func (AllowPreset) ModifyStatement(stmt *gorm.Statement) {
	stmt.Settings.Store(allowPresetSetting, true)
}

// Build writes nothing.
func (AllowPreset) Build(clause.Builder) {}

// presets returns the gapless numbers that the caller has set, unless that is allowed.
//
// An unconfirmed number is cleared instead, since the call is a retry. If its record was
// stored after all, the record's key stops the insert, or an upsert reads the number back.
func (c *creation) presets(fields []*model.Field) []numbering.Number {
	for i, f := range fields {
		if f.Tag.Manual { // Fill notes those of the other fields.
			c.call.NotePresets(fields[i : i+1])
		}
	}
	presets := c.call.Presets(fields)
	if len(presets) == 0 {
		return nil
	}
	if _, allowed := c.db.Get(allowPresetSetting); allowed {
		return nil
	}
	return slices.DeleteFunc(presets, func(n numbering.Number) bool {
		_, isUnconfirmed := c.callbacks.unconfirmed.Get(c.unconfirmedOf(n))
		if n.Field.Tag.Manual || !isUnconfirmed {
			return n.Field.Source != nil // A follower takes no number, so a user may type over it.
		}
		c.retried = append(c.retried, n)
		c.call.Records[n.Record].Clear(n.Field.Column)
		return true
	})
}

// restoreRetried gives records their unconfirmed numbers back, after a retry that failed too.
func (c *creation) restoreRetried() {
	for _, n := range c.retried {
		if r := c.call.Records[n.Record]; r.IsBlank(n.Field.Column) {
			r.Set(n.Field.Column, n.Value)
		}
	}
}

// maxUnconfirmed is how many unconfirmed numbers are remembered. A retry with a forgotten one is refused as a preset.
const maxUnconfirmed = 100_000

// unconfirmed is a gapless number whose commit got no reply, with its field and its record's key.
type unconfirmed struct {
	label, key string
	value      record.Value
}

func (c *creation) rememberUnconfirmed() {
	for _, n := range c.call.Numbers {
		if n.Field.Tag.Gapless && !n.Field.Column.PrimaryKey {
			c.callbacks.unconfirmed.Put(c.unconfirmedOf(n), struct{}{})
		}
	}
}

func (c *creation) unconfirmedOf(n numbering.Number) unconfirmed {
	return unconfirmed{label: n.Field.Label, key: keyText(c.call.Model, c.call.Records[n.Record]), value: n.Value}
}
