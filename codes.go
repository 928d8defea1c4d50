package seqplugin

import (
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/gormapi"
	"github.com/seqplugin/seqplugin/internal/model"
)

// ErrUnreadable is returned by [Plugin.Parse] for text that the field's tag does not
// print: it has another shape or prefix, a wrong check character, or two readings.
var ErrUnreadable = fault.ErrUnreadable

// WithSecret gives the secret for tags with the scramble option: 16 or more random
// bytes. The plugin keeps only a key that is derived from them.
//
// A sequence can never change its secret, since another would repeat its codes. The
// sequence table keeps a fingerprint of it, and a process with another secret, with
// none, or with one that is too short gets [ErrInvalidSequence]. So does one whose
// tag has another alphabet, number of scopes, reset or fiscal than the sequence began with.
func WithSecret(secret []byte) Option {
	cipher, err := model.NewCipher(secret)
	return func(c *config) error {
		c.cipher = cipher
		return err
	}
}

// Parse reads what a person typed for the named string field. It returns the number,
// and the string as it is stored, which is what to look up. record is a struct or a
// pointer to one, and supplies the scope and the other values that the tag reads.
//
// Parse forgives:
//   - groups with spaces or dashes, and missing or other separators;
//   - a missing prefix, unless the prefix has a digit;
//   - missing leading zeros, where the number is set apart from the digits before it;
//   - letter case except in base62, and in base32 O for 0 and I or L for 1;
//   - full-width and invisible characters, and punctuation at the ends.
//
// Another prefix, a wrong check character, or a text that could mean two numbers is
// [ErrUnreadable]. Parse also reads the formats that the tag names with was. If a text fits
// several formats with one number, the stored string is that of the closest, or else the
// current one. Parse reads no record, so a result does not mean that the number has been given.
//
// If the format prints the row's code, Parse reads that row once, and again for a text that
// does not fit. It also reads the sequence table once to check the secret, if neither Setup
// nor a Create has. On SQLite those queries take a free connection.
func (p *Plugin) Parse(record any, field, text string) (number int64, stored string, err error) {
	return gormapi.Parse(p.app, record, field, text)
}
