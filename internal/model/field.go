package model

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/alloc"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// Field is a tag bound to its model's column. It does not change.
type Field struct {
	Tag      *tag.Tag
	Column   *schema.Field
	Sequence string // as in the tag; TABLE.NAME for a pertable field that FieldsIn returns
	Label    string // Model.Field, for errors
	SoleKey  bool   // it is the whole primary key

	// Source is the field whose number this one prints, if its tag starts with .Name. Such a field is
	// a follower: it has its source's counter, and takes no number of its own.
	Source *Field

	waits  bool // it or a follower is filled only after the hooks
	inputs inputs
	limit  int64 // the largest integer that fits
	size   int   // the longest string that fits; 0 if unknown
	cipher *format.Cipher
}

// newField parses a column's tag. cipher is nil if the plugin has no secret.
func newField(s *schema.Schema, column *schema.Field, text string, cipher *format.Cipher) (f *Field, err error) {
	f = &Field{
		Label:   s.Name + "." + column.Name,
		Column:  column,
		SoleKey: column.PrimaryKey && len(s.PrimaryFields) == 1,
		limit:   math.MaxInt64,
		cipher:  cipher,
	}
	if f.Tag, err = tag.Parse(text, f.SoleKey); err != nil {
		return nil, fault.Tag(f.Label, err)
	}
	return f, nil
}

// findSource follows a .Name tag to the field that takes the number, through any other .Name tags.
func (f *Field) findSource(s *schema.Schema, tagged []*Field) error {
	at := f
	for range tagged {
		named := findInput(s, at.Column, at.Tag.Source)
		i := slices.IndexFunc(tagged, func(other *Field) bool { return named != nil && other.Column == named.field })
		if i < 0 {
			return fmt.Errorf(".%s names no tagged field; name a field of this model that has a seq tag", at.Tag.Source)
		}
		if at = tagged[i]; at.Tag.Source == "" {
			f.Source = at
			return f.Tag.Follow(at.Tag)
		}
	}
	return fmt.Errorf("the tags from .%s on name each other in a circle; give one of them a sequence", f.Tag.Source)
}

// bind checks the tag against its column, and finds its inputs. tagged has all fields of the model.
func (f *Field) bind(s *schema.Schema, tagged []*Field) error {
	if f.Tag.Source != "" {
		if err := f.findSource(s, tagged); err != nil {
			return fault.Tag(f.Label, err)
		}
	}
	f.Sequence = f.Tag.Sequence
	if err := cmp.Or(f.bindColumn(), f.inputs.bind(s, f.Counted().Column, f.Tag)); err != nil {
		return fault.Tag(f.Label, err)
	}
	if f.Tag.Coding.Scramble && f.cipher == nil {
		return fault.Sequence(fault.ErrInvalidSequence, f.Sequence,
			"is scrambled in %s, but the plugin has no secret; pass WithSecret to New", f.Label)
	}
	if !f.Tag.Coding.IsPlain() && f.Limit("") == 0 {
		return fault.Tag(f.Label, fmt.Errorf("its size of %d is too short for any code; raise it, or narrow the format", f.size))
	}
	counted := f.Counted()
	counted.waits = counted.waits || f.Tag.Gapless || f.HasInputs()
	return nil
}

func (f *Field) bindColumn() error {
	if f.Column.Serializer != nil {
		return errors.New("a serializer would change the number; remove it, or the tag")
	}
	if err := checkType(f.Column.FieldType, f.Tag.Text); err != nil {
		return err
	}
	if f.Column.PrimaryKey && f.Tag.Manual {
		return errors.New("it is in the key, by which Assign finds a record, so Assign cannot fill it; remove manual")
	}
	if f.Tag.Text {
		f.size = cmp.Or(dialect.LengthOfType(string(f.Column.DataType)), f.Column.Size)
		return nil
	}
	zero := reflect.Zero(record.ScalarType(f.Column.FieldType))
	unsigned := zero.CanUint()
	f.limit = min(dialect.MaxInteger(zero.Type().Bits(), unsigned), declaredLimit(f.Column, unsigned))
	return nil
}

func checkType(t reflect.Type, text bool) error {
	isString := record.IsString(t)
	switch {
	case isString && text, record.IsInteger(t) && !text:
		return nil
	case isString:
		return errors.New("the field is a string; add the string or format option")
	case text:
		return fmt.Errorf("string and format fill a string, but the field is %s; change its type, or remove the option", t)
	default:
		return fmt.Errorf("the field is %s; make it an integer, or a string with the string option", t)
	}
}

// declaredLimit returns the most that a column holds according to its gorm tag.
func declaredLimit(column *schema.Field, unsigned bool) int64 {
	if column.DataType != schema.Int && column.DataType != schema.Uint {
		return cmp.Or(dialect.MaxOfType(string(column.DataType)), math.MaxInt64)
	}
	for _, bits := range []int{8, 16, 24, 32} { // the widths that GORM maps a size to
		if 0 < column.Size && column.Size <= bits {
			return dialect.MaxInteger(bits, unsigned)
		}
	}
	return math.MaxInt64
}

// use is what the field asks of its sequence.
func (f *Field) use() alloc.Use {
	limits := seqrow.Limits{Cycle: f.Tag.Cycle}
	if !f.Tag.Text && !f.Tag.Cycle {
		limits.Integer = f.limit
	}
	if _, fixed := f.Tag.Series.Layout.Max(); fixed || f.Tag.Series.Layout.Grows() {
		limits.Width = f.Limit("")
	}
	// After a wrap an integer key would repeat. So could a string with the record's date, since an old date may come again.
	wrapRepeats := f.Column.PrimaryKey && !f.Tag.Text || f.Tag.Date != ""
	use := alloc.Use{
		Label:     f.Label,
		Sequence:  f.Sequence,
		Derived:   f.Tag.Derived(),
		Gapless:   f.Tag.Gapless,
		NoWrap:    f.Tag.NeverWraps() || wrapRepeats && !f.Tag.Cycle,
		MakesRow:  f.CreatesItsRow(),
		TimeFloor: f.Tag.TimeFloor,
		Limit:     f.Limit,
		Limits:    limits,
	}
	if f.Source != nil { // A follower may forbid a wrap, but it does not size the row.
		use.Limit = nil
	}
	return use
}

// SequenceIn returns the sequence of a pertable field in a table, which is given without its database.
func (f *Field) SequenceIn(table string) string { return table + "." + f.Tag.Sequence }

// Counted returns the field that takes the number: the source of a follower, and otherwise f.
func (f *Field) Counted() *Field { return cmp.Or(f.Source, f) }

// UsesOwnRow reports whether some record may count in the sequence's own row.
func (f *Field) UsesOwnRow() bool { return len(f.Tag.Scopes) == 0 && f.Tag.Series.Reset == tag.Never }

// IsPlainInteger reports whether the field is an integer with one counter, so that MAX of its column is its highest number.
func (f *Field) IsPlainInteger() bool { return !f.Tag.Text && !f.Tag.Derived() }

// IsKey reports whether the field is a cached integer with one counter, as keys usually are. It need not be in a key.
func (f *Field) IsKey() bool { return f.IsPlainInteger() && !f.Tag.Gapless }

// CreatesItsRow reports whether Create makes the row if it is missing. Such a row is named after its table, so the name is no typo.
func (f *Field) CreatesItsRow() bool { return f.Tag.PerTable && f.Counted().IsPlainInteger() }

// ZeroIsBlank reports whether a stored 0 means that the record has no number yet.
func (f *Field) ZeroIsBlank() bool {
	nullable := record.ScalarType(f.Column.FieldType) != f.Column.FieldType
	return !f.Tag.Text && !f.Column.PrimaryKey && !nullable
}

// FillsAfterHooks reports whether the field waits for hooks and belongs-to keys. A source and its followers wait together.
func (f *Field) FillsAfterHooks() bool { return f.Counted().waits }

const shortestSecret = 16 // bytes

// NewCipher returns the cipher that scrambles codes under a secret. It keeps no copy of the secret.
func NewCipher(secret []byte) (*format.Cipher, error) {
	if len(secret) < shortestSecret {
		return nil, fmt.Errorf("%w: WithSecret got %d bytes, so its codes could be guessed; pass at least %d random bytes",
			fault.ErrInvalidSequence, len(secret), shortestSecret)
	}
	key := sha256.Sum256(secret)
	return format.NewCipher(key[:])
}

// Fingerprint stands for the secret and the scheme of a scrambled field in the sequence
// table. It is a 1 and nine digits, which fits a 32-bit column. Those are the scheme, scrambled like
// any other number, so they reveal no more about the secret than a code does. This is a stored form.
func (f *Field) Fingerprint() int64 {
	digits := []byte(format.Padded(int(f.Tag.Scheme()), 9))
	for i := range digits {
		digits[i] -= '0'
	}
	f.cipher.Encrypt(digits, 10, seqrow.FingerprintName(f.Sequence))
	fingerprint := int64(1)
	for _, digit := range digits {
		fingerprint = fingerprint*10 + int64(digit)
	}
	return fingerprint
}
