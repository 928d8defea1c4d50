package appdb

import (
	"math"
	"slices"
	"strings"
	"sync"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/model"
)

// Clearance is what this process knows about the stored numbers ahead of one counter, in
// one column. Lock it to read or change it.
type Clearance struct {
	sync.Mutex

	// No record that matches one of the Variants holds a number from First to Last.
	First, Last int64
	Variants    []uint64        // hashes of the text beside the number, and of the values in KeyColumns
	KeyColumns  []*schema.Field // those of a unique key that may differ within the counter

	// The table was last asked for this row, about numbers from Origin. Both are unset until then.
	Row    string
	Origin *counter.Origin

	Given   int64   // the highest number that was given since the table was asked
	Preset  int64   // the lowest number above Given that the app has set itself, which may be uncommitted; 0 if none
	Refused []int64 // numbers that a unique key has refused, whether or not their records can be read
	// SeeOwn says that the app's transactions may hold numbers that the counter did not give.
	SeeOwn bool
}

// counterUse is a counter as one field of one table uses it.
type counterUse struct {
	field *model.Field
	table tableKey
	row   string
}

// useOf leaves the period out of the row's name if records choose their kind of period. All
// kinds then share one clearance, which notices when a record goes back to an earlier kind.
func (t Target) useOf(f *model.Field, p *model.Place) counterUse {
	use := counterUse{f, t.key(), p.ID.Name}
	if f.Tag.ResetFrom != "" || f.Tag.FiscalFrom != "" {
		use.row, _, _ = strings.Cut(use.row, ":p=")
	}
	return use
}

// Clearance returns the clearance of a place's counter. A new one is empty, but covers all numbers if f.IsKey.
func (t Target) Clearance(f *model.Field, p *model.Place) *Clearance {
	use := t.useOf(f, p)
	known, ok := t.App.clearances.Get(use)
	if ok {
		return known
	}
	known = &Clearance{}
	if f.IsKey() {
		known.Last = math.MaxInt64
	}
	return t.App.clearances.PutIfAbsent(use, known)
}

// Revoke empties a counter's clearance, and adds to its refused numbers. The clearance is
// replaced, so that the answer to a question that is under way does not restore it.
func (t Target) Revoke(f *model.Field, p *model.Place, refused ...int64) {
	old := t.Clearance(f, p)
	old.Lock()
	defer old.Unlock()
	t.App.clearances.Put(t.useOf(f, p), &Clearance{Preset: old.Preset, Refused: slices.Concat(old.Refused, refused), SeeOwn: true})
}

// rewind says that a transaction has set the named row back. An empty name stands for any row.
type rewind struct {
	tx  gorm.ConnPool
	row string
}

// HasRewound reports whether the statement's transaction has set the named row back, or any if the name is empty.
// The claim pool then still sees the higher value, and the records that the transaction has deleted.
func (t Target) HasRewound(row string) bool {
	if !t.InTransaction() {
		return false
	}
	rewound, _ := t.App.rewinding.Get(rewind{t.Conn(), row})
	return rewound
}

// NoteRewind prepares for a counter's numbers to come again, from the statement's transaction on.
func (t Target) NoteRewind(f *model.Field, p *model.Place) {
	t.App.rewinding.Put(rewind{t.Conn(), ""}, true)
	t.App.rewinding.Put(rewind{t.Conn(), p.ID.Name}, true)
	known := t.Clearance(f, p)
	known.Lock()
	defer known.Unlock()
	known.Refused = nil // Their records may have been deleted.
}
