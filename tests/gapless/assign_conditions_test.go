package gapless

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestAssignBindsItsKeyToEveryBranchOfAnOr(t *testing.T) {
	type Claim struct {
		ID        int64
		Status    string
		No        string `seq:"claim,format=B-{seq:4},gapless,manual"`
		DeletedAt gorm.DeletedAt
	}
	either := func(db *gorm.DB) *gorm.DB { return db.Where("status = 'approved'").Or("status = 'paid'") }
	for name, chain := range map[string]func(*gorm.DB) *gorm.DB{
		"Or":             either,
		"unscoped":       func(db *gorm.DB) *gorm.DB { return either(db.Unscoped()) },
		"a scope":        func(db *gorm.DB) *gorm.DB { return db.Scopes(either) },
		"an inner scope": func(db *gorm.DB) *gorm.DB { return db.Scopes(func(db *gorm.DB) *gorm.DB { return db.Scopes(either) }) },
		"in text":        func(db *gorm.DB) *gorm.DB { return db.Where("(status = 'approved')OR(status = 'paid')") },
		"Or first":       func(db *gorm.DB) *gorm.DB { return db.Or("status = 'approved'") },
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				a.Migrate(&Claim{}).Create([]Claim{{ID: 1, Status: "approved"}, {ID: 2, Status: "approved"}, {ID: 3, Status: "draft"}})
				a.Create(&Claim{ID: 4, Status: "paid"})
				for range 2 {
					claim := Claim{ID: 1}
					require.NoError(t, a.Seq.Assign(chain(a.DB), &claim))
					require.Equal(t, "B-0001", claim.No)
				}
				require.ErrorIs(t, a.Seq.Assign(chain(a.DB), &Claim{ID: 3}), gorm.ErrRecordNotFound)
				require.ErrorIs(t, a.Seq.Assign(chain(a.DB), &Claim{ID: 9}), gorm.ErrRecordNotFound)
				var stored []string
				require.NoError(t, a.DB.Model(&Claim{}).Order("id").Pluck("no", &stored).Error)
				require.Equal(t, []string{"B-0001", "", "", ""}, stored)
			})
		})
	}
}
