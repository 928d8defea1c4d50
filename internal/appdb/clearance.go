package appdb

import (
	"math"
	"strings"
	"sync"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/model"
)

// Clearance is what this process knows about the stored numbers ahead of one counter, in
// one column. Lock it to read or change it.
type Clearance struct {
	sync.Mutex

	// No record holds a number from First to Last, if it prints and is keyed like one of the variants.
	First, Last int64
	Variants    []uint64        // hashes of the text beside the number, and of the values in KeyColumns
	KeyColumns  []*schema.Field // those of a unique key that may differ within the counter

	// The table was last asked for a record at Place, about numbers from Origin. Both are nil until then.
	Place  *model.Place
	Origin *counter.Origin

	Given    int64 // the highest number that was given since
	Doubts   int   // the collisions since, each of which disproves the range
	Inserted bool  // the app has stored a number of its own since, which may be uncommitted
	TooSlow  bool  // a question timed out, so later ones look only at the newest records
}

// counterUse is a counter as one field of one table uses it.
type counterUse struct {
	field      *model.Field
	table, row string
}

// Clearance returns that of a place's counter. At first it is empty, except that a key's covers all numbers.
func (t Target) Clearance(f *model.Field, p *model.Place) *Clearance {
	use := counterUse{f, t.plainTable(), p.ID.Name}
	if f.Tag.Varies() { // Its periods share one, so that a return to an earlier kind of period is noticed.
		use.row, _, _ = strings.Cut(use.row, ":p=")
	}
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
