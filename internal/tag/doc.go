// Package tag parses seq tags, and refuses those that could repeat a number. It
// knows no database and no model: a name in a tag is only text here.
//
// [Parse] turns a tag's value into a [Tag]. Part of a Tag is its [Series]: how
// numbers are printed, and when they start again. A tag may leave the format, the
// period or the fiscal year's first month to each record. [Tag.Resolve] then makes
// the record's Series from its [Settings], and checks it by the same rules.
//
// Besides what would repeat a number, Parse refuses an option that changes
// nothing, since that hides a mistake. Every error says how to correct the tag.
package tag
