package operations

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

// GORM runs a scope that another one adds after all that were there at first.
func TestScanHasTheLastWordAfterAnInnerScope(t *testing.T) {
	type Chit struct {
		ID     int64
		Status string
		No     string `gorm:"size:16" seq:"chit,format=C{seq},gapless"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Chit{}).Create(make([]Chit, 1100))
		for name, inner := range map[string]func(*gorm.DB) *gorm.DB{
			"Or":    func(db *gorm.DB) *gorm.DB { return db.Where("status = 'paid'").Or("status = ''") },
			"Limit": func(db *gorm.DB) *gorm.DB { return db.Limit(10) },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			db := a.DB.WithContext(ctx).Scopes(func(db *gorm.DB) *gorm.DB { return db.Scopes(inner) }).Session(&gorm.Session{})
			a.Exec("UPDATE t_sequence SET value = 0")
			require.NoError(t, a.Seq.Sync(db, &Chit{}), name)
			require.EqualValues(t, 1100, a.Row("chit").Value, name)
			apptest.RequireAllOK(t, a.Audit(db, &Chit{}))
		}
	})
}
