package main

import (
	"errors"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

var errNothingToPay = errors.New("nothing to pay")

// books is what the program's pages would call.
type books struct {
	db  *gorm.DB
	seq *seqplugin.Plugin
}

// preview returns the number that a draft would get now, or what is wrong with
// its tenant's settings. It takes no number.
func (b books) preview(draft *Invoice) (string, error) {
	return b.seq.Peek(b.db, draft, "No")
}

// saveSettings stores a tenant's settings, and the number that the period of its draft
// goes on with. If either is refused, neither is saved.
func (b books) saveSettings(draft *Invoice, next int64) error {
	return b.db.Transaction(func(tx *gorm.DB) error {
		if err := tx.Save(&draft.Tenant).Error; err != nil {
			return err
		}
		return b.seq.SetNext(tx, draft, "No", next)
	})
}

// issue numbers a draft. It may be called twice for one, and still uses one number.
func (b books) issue(id int64) (invoice Invoice, err error) {
	err = b.db.Transaction(func(tx *gorm.DB) error {
		if err := tx.Preload("Tenant").Take(&invoice, id).Error; err != nil {
			return err
		}
		if err := b.seq.Assign(tx, &invoice); err != nil {
			return err
		}
		// Booking would go here. If it fails, the rollback returns the number.
		if invoice.Cents == 0 {
			return errNothingToPay
		}
		return nil
	})
	return invoice, err
}

// audit returns a report for each of a tenant's periods.
func (b books) audit(tenant Tenant) ([]seqplugin.Report, error) {
	reports, err := b.seq.Audit(b.db.Preload("Tenant").Where("tenant_id = ?", tenant.ID), &Invoice{})
	// The keys have a report too, which is the one without a scope.
	return slices.DeleteFunc(reports, func(r seqplugin.Report) bool { return len(r.Scope) == 0 }), err
}
