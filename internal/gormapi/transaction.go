package gormapi

import (
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/model"
)

// inTransaction calls do in the app's transaction if there is one, and else in a new one, which
// do is told that it owns. The target that do gets is t without the conditions of db, the
// caller's chain. explain adds advice to a failure to begin or to commit.
func inTransaction(db *gorm.DB, t appdb.Target, fields []*model.Field, explain func(error) error,
	do func(t appdb.Target, owns bool) error,
) error {
	// The route has chosen the database, which for a transaction GORM would not.
	routed := db.Session(&gorm.Session{NewDB: true, Initialized: true})
	routed.Statement.ConnPool = t.DB.Statement.ConnPool
	routed = routed.Session(&gorm.Session{})

	table := clause.Expr{SQL: t.Table()}
	if t.InTransaction() {
		t.DB = routed.Table("?", table)
		return do(t, false)
	}
	if err := t.LearnForGapless(fields...); err != nil {
		return err
	}
	var err error
	txErr := routed.Transaction(func(tx *gorm.DB) error {
		t.DB = tx.Table("?", table)
		err = do(t, true)
		return err
	})
	if err == nil && txErr != nil {
		return explain(txErr)
	}
	return err
}
