package gormapi

import (
	"cmp"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/reconcile"
)

// Rewind sets the gapless counter of a record's named field back to the highest number that its records hold.
func Rewind(app *appdb.App, db *gorm.DB, value any, name string) error {
	if err := appdb.Usable(db, "Rewind"); err != nil {
		return err
	}
	s, err := subjectOf(app, db, value, name)
	if err != nil || db.DryRun {
		return err
	}
	if !s.field.Tag.Gapless {
		return fault.Tag(s.field.Label, errors.New("other processes may hold its numbers in memory, so Rewind would repeat them; add gapless"))
	}
	if err := s.target.ReserveWrite(); err != nil {
		return err
	}
	place, err := s.placeAsNumbered(s.target.Context())
	if err := cmp.Or(err, reconcile.CheckSecret(s.target, s.field)); err != nil {
		return err
	}
	explain := func(err error) error {
		return fmt.Errorf("seqplugin: %s: Rewind: %w; check the database and try again", s.field.Label, err)
	}
	return inTransaction(db, s.target, []*model.Field{s.field}, explain, func(t appdb.Target, _ bool) error {
		rewind := func() error { return reconcile.Rewind(t, s.model, s.field, s.record, place) }
		return numbering.Atomically(t, s.model, s.field.Label, place.ID.Name, rewind)
	})
}
