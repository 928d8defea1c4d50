package gormapi

import (
	"context"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/reconcile"
)

// RowNameOf returns the name of the row that counts for the named field of a record.
func RowNameOf(app *appdb.App, value any, name string) (string, error) {
	s, err := subjectOnFirstShard(app, value, name)
	if err != nil {
		return "", err
	}
	place, err := s.placeAsNumbered(context.Background())
	if err != nil {
		return "", err
	}
	return place.ID.Name, nil
}

// placeAsNumbered is place, except that a date which is printed in the field decides the period.
func (s *subject) placeAsNumbered(ctx context.Context) (*model.Place, error) {
	place, err := s.place()
	if err != nil {
		return nil, err
	}
	held := s.record.Value(s.field.Column).Text
	if held == "" || place.Period == "" {
		return place, nil
	}
	codes, err := s.codes(ctx, place)
	if err != nil {
		return nil, err
	}
	read, err := s.locator.Read(s.field, s.record, codes)
	if err != nil {
		return nil, err
	}
	if read.Number == 0 && !place.HasDate() {
		return nil, fault.Tag(s.field.Label, fmt.Errorf("the period of %.300q cannot be told, since its format did not print it; "+
			"clear the field, or build the name with RowName", held))
	}
	return &read.Place, nil
}

// codes returns those that the field may have printed. It asks the sequence table only if the format prints a row's.
func (s *subject) codes(ctx context.Context, place *model.Place) ([]string, error) {
	if !s.field.PrintsRowsCode(place) {
		return []string{""}, nil
	}
	table := s.target.Sequences
	if s.target.InTransaction() {
		table = s.target.OnClaimPool()
	}
	return reconcile.Codes(ctx, table, s.field.Sequence)
}
