package model

import "github.com/seqplugin/seqplugin/internal/format"

// ReadTyped returns the number in what a person typed, and the string as the field
// stores it. p supplies the record's values, and codes are the row codes to try.
func (f *Field) ReadTyped(p *Place, typed string, codes []string) (number int64, stored string, ok bool) {
	values := p.values
	for _, code := range f.codesAmong(codes) {
		values.Code = code
		text := p.Series.Layout.Correct(typed, values)
		if number, _, ok := f.readText(p, text, code); ok {
			return number, text, true
		}
	}
	return 0, "", false
}

// PrintsRowsCode reports whether the string has a code that comes from the sequence table, not from the tag.
func (f *Field) PrintsRowsCode(p *Place) bool {
	return f.Tag.Code == "" && p.Series.Layout.Prints(format.Code)
}
