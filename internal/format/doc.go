// Package format prints document numbers and reads them back. It knows no database.
//
// [Parse] turns a format such as INV-{yyyy}-{seq:5} into a [Layout], which is a
// list of parts: literals, pieces of a date, a record's own text, and exactly one
// number. [Layout.Print] fills those from [Values], and [Layout.Read] goes back
// from the string to the number and the date. The nil Layout is the standard
// format: yyyyMMdd, the row's code, and the padded number.
//
// Two numbers must never print alike. Parse refuses the formats in which they
// could, and [Layout.Ambiguous] catches the values that would make them. A
// separator, in those rules, is a literal with something other than digits in it.
//
// [Layout.Coded] prints the number as a code: in an [Alphabet], scrambled, or both. A
// scrambled code is FF1 of the padded number, with the name of the counter's row as the
// tweak. Codes are stored, so nothing about them may ever change.
package format
