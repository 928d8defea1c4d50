package gormapi

import (
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/numbering"
)

// NextGapless takes one number from the named row in tx.
func NextGapless(app *appdb.App, tx *gorm.DB, name string) (int64, error) {
	if err := appdb.Usable(tx, "NextGapless"); err != nil {
		return 0, err
	}
	target, err := app.Target(tx, name)
	if err != nil || tx.DryRun {
		return 0, err
	}
	return numbering.NextGapless(target, name)
}
