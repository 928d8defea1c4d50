package seqplugin

import (
	"context"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/gormapi"
	"github.com/seqplugin/seqplugin/internal/reconcile"
)

// Setup is the one start-up call, and is safe from many processes at once. It
// checks the models' tags, creates the sequence table if it is missing, and
// creates the missing rows. It never alters a table, and does not migrate the models.
//
// A new sequence starts where [Plugin.Sync] would put it. If a stored value cannot be
// read, or its counter depends on a method or an unstored field, Setup returns
// [ErrNotFound]. So it does if row-level security or a query callback may hide
// records from it. It refuses to start from a view or a partition, or under a unique
// index that lacks a scope which the format does not print.
//
// For a sequence in use, Setup reads the records again if the tag has gained its first
// scope or period, or has lost its last. A raised start applies to new scopes and periods.
//
// It warns in GORM's log of a number without a unique index, and of a row that has a larger step than its tag.
func (p *Plugin) Setup(ctx context.Context, models ...any) error {
	return reconcile.Setup(ctx, p.app, models)
}

// Assign numbers a record that is already stored, such as a draft that is being
// finalised. model points to a struct with its primary key set. fields names
// tagged fields outside the key, and defaults to all of them.
//
// Assign locks the record in tx, or in a transaction of its own if tx is none. It
// takes and writes a number only where the stored field is blank, so a repeated
// call uses no second number. The tag reads model overlaid with the stored
// record; a date that is not stored yet comes from model. Afterwards model holds
// the stored numbers. No hooks run and no other column changes.
//
// model may also be a slice of up to 10,000 structs or pointers, or point to one. Its blank
// records are numbered in their order, all or none, with one UPDATE for every 500. A record that
// is listed twice gets one number. One that is not stored under exactly that key is
// [gorm.ErrRecordNotFound]. Calls lock their records in the order of the key, so they do not deadlock.
func (p *Plugin) Assign(tx *gorm.DB, model any, fields ...string) error {
	return gormapi.Assign(p.app, tx, model, fields)
}

// NextGapless takes the next number of the named row inside the transaction tx,
// for programs that print numbers themselves. The row stays locked until tx ends,
// and a rollback returns the number. The sequence never wraps, and from then on
// this process refuses to take cached numbers from it.
func (p *Plugin) NextGapless(tx *gorm.DB, name string) (int64, error) {
	return gormapi.NextGapless(p.app, tx, name)
}

// Peek returns what the named field of record would get now, as text, even if it
// is set. It takes no number and no lock, and creates no row, so another writer
// may get that number first. For a cached counter it is only a forecast. record
// is a struct, a pointer to one, or a map if db has a Model.
func (p *Plugin) Peek(db *gorm.DB, record any, field string) (string, error) {
	return gormapi.Peek(p.app, db, record, field)
}

// RowNameOf returns the name of the row that counts for the named field of
// record, for use with [Allocator.Advance]. If the field holds a number, the date
// printed in it decides the period.
func (p *Plugin) RowNameOf(record any, field string) (string, error) {
	return gormapi.RowNameOf(p.app, record, field)
}

// Sync moves each counter of the models up to the highest number that their
// records hold. It creates rows as needed, and never lowers one. Call it after an
// import or fixtures, to move all counters at once.
//
// Stop other writers first: Sync cannot see the blocks that other processes hold,
// nor numbers that were lost with their records.
//
// It finds the records through db in batches, on the primary and soft-deleted
// ones too, so db's context, Where, Table and Preload apply, as do the hooks. A
// value that the tag would not have printed is an [ErrInvalidTag], and nothing moves.
//
// Under row-level security, pass the transaction of each tenant in turn, or the db
// of a role that bypasses it. In a transaction, gapless counters stand or fall with it.
//
// Select, Order and Limit are ignored, and blank values are skipped. A model with no
// primary key is read in one query, without hooks and preloads. A key that has no row
// yet starts above every stored key, also those that a Where leaves out.
func (p *Plugin) Sync(db *gorm.DB, models ...any) error {
	return reconcile.Sync(p.app, db, models)
}

// Audit compares the models' records with their counters, and returns a report
// for each counter in the order of their rows' names. It changes nothing, and is
// safe while writers run. It finds the records as [Plugin.Sync] does. A Where that
// covers only part of a gapless counter shows the rest as missing. With no condition,
// a counter whose records are all gone is reported too. An unreadable value counts in
// the period of its record's date field, or else in none. A record whose own format
// is invalid counts as unreadable too.
func (p *Plugin) Audit(db *gorm.DB, models ...any) ([]Report, error) {
	found, err := reconcile.Audit(p.app, db, models)
	if err != nil {
		return nil, err
	}
	reports := make([]Report, len(found))
	for i, r := range found {
		reports[i] = Report{
			Row: r.Row, Period: r.Period, Scope: r.Scope, Count: r.Count, Highest: r.Highest, Value: r.Value, Remaining: r.Remaining,
			Missing: r.Missing, Repeated: r.Repeated, Unreadable: r.Unreadable, wrapped: r.Wrapped,
		}
	}
	return reports, nil
}

// Report is what [Plugin.Audit] found for one counter, over all the models given.
type Report struct {
	Row    string   // the counter's row in the sequence table
	Period string   // 2026, 202612 or 20261225; empty without one
	Scope  []string // the values of the tag's scopes

	Count     int64 // how many numbers the records hold
	Highest   int64 // the highest of them
	Value     int64 // the row's value
	Remaining int64 // how many more numbers fit the row, the field and the format

	// Missing is, for a gapless counter, the runs from the row's min to Value
	// that no record holds, both ends included.
	Missing    [][2]int64
	Repeated   []int64  // numbers that several records hold
	Unreadable []string // the first 100 values that the format did not print

	wrapped bool // the row is below Highest because it has started again
}

// OK reports that nothing is missing, repeated or unreadable, and that the row
// is not behind Highest. A row that may wrap does not count as behind if Highest is
// in the upper half of its range.
func (r Report) OK() bool {
	return len(r.Missing)+len(r.Repeated)+len(r.Unreadable) == 0 && (r.Value >= r.Highest || r.wrapped)
}

// SetNext makes next the number that the named field gets next, as a settings page
// would. It finds the counter from record as [Plugin.RowNameOf] does, and creates its
// row if need be. Other periods of that scope still start where the sequence's own row says.
//
// A counter that has given no number starts at next, so [Plugin.Audit] misses nothing
// before it, and a second call can mend a typo in either direction. One that has given
// numbers can only jump ahead, which Audit shows as a gap if it is gapless. A lower next is
// then [ErrRegressed], whose text has the lowest that is allowed. One that the field, its
// format or its row cannot hold is [ErrExhausted]. After an error the counter has not moved.
//
// A gapless counter is set in tx, or in a transaction of its own if tx is none, so it
// stands or falls with the settings. Writers of that counter come wholly before or after it.
// A cached counter is set at once, as by [Allocator.Advance], and other processes first use up
// the numbers that they hold.
//
// If the table has no min column, or the row is one that other rows are derived from, an
// unused counter jumps like a used one.
//
// A number that a record holds is ErrRegressed too.
// SetNext refuses a counter with timefloor, and a row that [WithJavaInterop] shares.
func (p *Plugin) SetNext(tx *gorm.DB, record any, field string, next int64) error {
	return gormapi.SetNext(p.app, tx, record, field, next)
}

// Parse reads what a person typed for the named string field. It returns the number,
// and the string as it is stored, which is what to look up. record is a struct or a
// pointer to one, and supplies the scope and the other values that the tag reads.
//
// Parse forgives:
//   - groups with spaces or dashes, or else missing or other separators;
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

// Rewind sets a gapless counter back to the highest number that its records hold, or to its start if
// they hold none. Call it after deleting the last invoice, or the data of a trial. Those numbers
// are then given again, although a customer may have seen them.
//
// It finds the counter from record as [Plugin.SetNext] does. It runs in tx, or in a transaction of its own
// if tx is none, and holds the counter's lock until that ends. To keep writers from taking a later number
// between a delete and Rewind, call Rewind first too, and then find the last record with FOR UPDATE.
//
// It reads every model of that sequence that the plugin has seen, so pass them all to [Plugin.Setup].
// Soft-deleted records keep their numbers. A number that no record holds, as from [Plugin.NextGapless],
// counts as free. Rewind never moves a counter ahead, and ignores the conditions of tx.
//
// A cached counter, a stored value that cannot be read, and a counter that depends on a method
// or an unstored field are [ErrInvalidTag]. Records that may be only a part, as under row-level
// security, in a view or in a table from db.Table, are [ErrInvalidSequence].
func (p *Plugin) Rewind(tx *gorm.DB, record any, field string) error {
	return gormapi.Rewind(p.app, tx, record, field)
}
