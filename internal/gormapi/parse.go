package gormapi

import (
	"errors"
	"fmt"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/reconcile"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// Parse reads what a person typed for the named field of a record.
func Parse(app *appdb.App, value any, name, typed string) (number int64, stored string, err error) {
	s, err := subjectOnFirstShard(app, value, name)
	if err != nil {
		return 0, "", err
	}
	f := s.field
	if !f.Tag.Text {
		return 0, "", fault.Tag(f.Label, errors.New("it is an integer, and Parse reads strings; use strconv.ParseInt"))
	}
	place, err := s.place()
	if err != nil {
		return 0, "", err
	}
	if err := reconcile.CheckSecret(s.target, f); err != nil {
		return 0, "", err
	}
	return s.readTyped(place, typed)
}

func (s *subject) readTyped(place *model.Place, typed string) (number int64, stored string, err error) {
	f, ctx := s.field, s.target.Context()
	if f.PrintsRowsCode(place) {
		// Most strings have the code of the sequence's own row, which spares reading all its rows.
		own, err := s.target.Sequences.Row(ctx, seqrow.ID{Name: f.Sequence})
		if err != nil {
			return 0, "", err
		}
		if number, stored, ok := f.ReadTyped(place, typed, []string{own.Code}); ok {
			return number, stored, nil
		}
	}
	codes, err := s.codes(ctx, place)
	if err != nil {
		return 0, "", err
	}
	if number, stored, ok := f.ReadTyped(place, typed, codes); ok {
		return number, stored, nil
	}
	// The error leaves the text out, since it may be huge, or one typo away from a valid code.
	return 0, "", fmt.Errorf("%w: %s: the text has another shape than its format, or a wrong check character; ask for it again",
		fault.ErrUnreadable, f.Label)
}
