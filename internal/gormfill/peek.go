package gormfill

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Peek returns what the named field of a record would get now.
func (f *Filler) Peek(db *gorm.DB, value any, name string) (string, error) {
	if err := usable(db, "Peek"); err != nil {
		return "", err
	}
	h, r, err := f.holderOf(db, value, name)
	if err != nil {
		return "", err
	}
	dates := h.target.dating()
	p, err := h.field.locate(r, &dates)
	if err != nil {
		return "", err
	}
	n, origin, held := f.numbers.Held(p.id.Name)
	if !held {
		if n, origin, err = f.nextInRow(h, p.id); err != nil {
			return "", err
		}
	}
	next, err := h.field.render(p, n, origin)
	if err != nil {
		return "", err
	}
	return cmp.Or(next.text, strconv.FormatInt(next.number, 10)), nil
}

func (f *Filler) nextInRow(h holder, id store.ID) (int64, *counter.Origin, error) {
	t := h.target
	row, err := t.beside().Find(t.ctx(), id)
	if t.sequences.IsMissing(err) && h.field.createsItsRow() {
		largest, err := h.largestAnywhere(t.ctx(), t.inTransaction())
		return largest + 1, &counter.Origin{}, err
	}
	if err == nil && h.field.tag.Gapless && t.mayHaveClaimed(id) {
		var here *store.Table
		var own store.Row
		if here, err = t.asSeenHere(); err == nil {
			own, err = here.Find(t.ctx(), id)
		}
		row.Value = max(row.Value, own.Value)
	}
	if err != nil {
		return 0, nil, err
	}
	if row.Value >= row.Max {
		if !f.numbers.MayWrap(id) {
			return 0, nil, fault.Sequence(fault.ErrExhausted, id.Name, "has reached its max of %d; %s", row.Max, h.field.howToGoOn())
		}
		row.Value = 0
	}
	return max(row.Value, row.Floor()) + 1, &counter.Origin{Code: row.Code, Max: row.Max}, nil
}

// mayHaveClaimed reports whether the app's transaction can have taken numbers from
// a row. Asking it for one that is missing could lock the place where that must be created.
func (t target) mayHaveClaimed(id store.ID) bool {
	if !t.inTransaction() || !t.sequences.Dialect().Traits().CreatesRowsAhead {
		return t.inTransaction()
	}
	_, err := t.beside().Find(t.ctx(), store.ID{Name: id.Name})
	return !t.sequences.IsMissing(err)
}

// RowNameOf returns the name of the row that counts for the named field of a record.
func (f *Filler) RowNameOf(value any, name string) (string, error) {
	table, err := f.numbers.Table(context.Background(), "")
	if err != nil {
		return "", err
	}
	h, r, err := f.holderOf(f.allShards()[0].Session(&gorm.Session{NewDB: true}), value, name)
	if err != nil {
		return "", err
	}
	dates := h.target.dating()
	p, err := h.field.locate(r, &dates)
	if err != nil {
		return "", err
	}
	held := valueOf(r.get(h.field.column))
	if held.text == "" || p.period == "" {
		return p.id.Name, nil
	}
	s := newSurvey(h.field.sequence)
	if s.codes = []string{""}; h.field.tag.Code == "" && p.series.Layout.Prints(format.Code) {
		if err := s.readRows(context.Background(), table); err != nil {
			return "", err
		}
	}
	read, err := h.field.reread(r, held, &dates, s.codes)
	if err == nil && read.number == 0 && !p.hasDate {
		err = fault.Tag(h.field.label, fmt.Errorf("the period of %.300q cannot be told, since its format did not print it; clear the field, or build the name with RowName", held.text))
	}
	if err != nil {
		return "", err
	}
	return read.id.Name, nil
}

// holderOf finds a tagged field by name. A map is a record of db's Model.
func (f *Filler) holderOf(db *gorm.DB, value any, name string) (h holder, r record, err error) {
	v, of := reflect.ValueOf(value), value
	if _, isMap := value.(map[string]any); isMap && db.Statement.Model != nil {
		of = db.Statement.Model
	} else if v.Kind() == reflect.Struct {
		v = addressableCopy(v)
	}
	if h.model, err = f.parse(db, of); err != nil {
		return h, r, err
	}
	if r, err = recordOf(h.model.schema, v); err != nil {
		return h, r, err
	}
	r.isNew = !slices.ContainsFunc(h.model.schema.PrimaryFields, func(key *schema.Field) bool { return isSet(r.get(key)) })
	if h.target, err = f.route(db, h.model); err != nil {
		return h, r, err
	}
	fields, err := h.target.fields(h.model)
	if h.field = h.model.field(fields, name); err == nil && h.field == nil {
		err = fmt.Errorf("%w: %s.%.300s: there is no such tagged field; name one that has a seq tag", fault.ErrInvalidTag, h.model.schema.Name, name)
	}
	return h, r, err
}
