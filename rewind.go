package seqplugin

import (
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/gormapi"
)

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
