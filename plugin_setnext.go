package seqplugin

import (
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/gormapi"
)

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
// A cached counter is set at once, as by [Plugin.Advance], and other processes first use up
// the numbers that they hold.
//
// If the table has no min column, or the row is one that other rows are derived from, an
// unused counter jumps like a used one.
//
// A number that a record holds is ErrRegressed too.
// SetNext refuses a counter with timefloor, and a row that [WithJavaInterop] shares.
func (p *Plugin) SetNext(tx *gorm.DB, record any, field string, next int64) error {
	return gormapi.SetNext(p.made().app, tx, record, field, next)
}
