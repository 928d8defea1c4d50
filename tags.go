package seqplugin

import (
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/gormapi"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// WithTag gives a field of model a seq tag, wherever that struct is embedded. It
// serves structs that cannot be edited or are shared, such as gorm.Model:
//
//	seqplugin.New(seqplugin.WithTag(gorm.Model{}, "ID", "id,pertable"))
//
// field is the Go name. The tag wins over a struct tag, and one for an outer
// struct wins over one for a struct that it embeds. The tag "-" switches a tag
// off. An unknown field or a bad tag is an [ErrInvalidTag] from db.Use.
//
// Stop the writers that use AUTO_INCREMENT or another sequence for those tables first.
func WithTag(model any, field, tag string) Option {
	return func(c *config) error { return c.tags.Set(model, field, tag) }
}

// AllowPreset returns a clause that lets one statement, with its associations,
// insert gapless numbers that the caller has set. It is for imports:
//
//	db.Clauses(seqplugin.AllowPreset()).Create(&oldInvoices)
//
// Without the clause such an insert is an error, since the number may be left
// over from a transaction that rolled back.
func AllowPreset() clause.Expression { return gormapi.AllowPreset{} }

// RowName returns the name of the row that counts for one scope and period of
// the sequence name: NAME[:s=SCOPE][:p=PERIOD]. The scope is the field's text,
// with integers in decimal, and the period is 2026, 202612 or 20261225. An
// empty part is left out. For a tag with several scopes use [Plugin.RowNameOf].
//
// Such a row is created on first use, from the settings of row name.
func RowName(name, scope, period string) string {
	if scope == "" {
		return seqrow.Derive(name, nil, period).Name
	}
	return seqrow.Derive(name, []string{scope}, period).Name
}
