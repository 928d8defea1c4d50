package gormapi

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/reconcile"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

// parser is what Parse keeps about one field, since finding the field and its table takes
// several times as long as reading a text. It is safe for concurrent use.
type parser struct {
	target appdb.Target
	model  *model.Model
	field  *model.Field
	codes  bounded.Map[string, []string] // by the name of a record's counter, the row codes that were last read
}

type parserKey struct {
	model reflect.Type
	field string
}

// Parse reads what a person typed for the named field of a record.
func Parse(app *appdb.App, value any, name, typed string) (number int64, stored string, err error) {
	p, err := parserFor(app, value, name)
	if err != nil {
		return 0, "", err
	}
	r, err := record.ToRead(p.model.Schema, value)
	if err != nil {
		return 0, "", err
	}
	locator := p.target.Locator()
	place, err := locator.Locate(p.field, r)
	if err != nil {
		return 0, "", err
	}
	if err := reconcile.CheckSecret(p.target, p.field); err != nil {
		return 0, "", err
	}
	return p.read(place, typed)
}

func parserFor(app *appdb.App, value any, name string) (*parser, error) {
	key := parserKey{reflect.TypeOf(value), name}
	if known, ok := app.Parsers.Load(key); ok && !app.Allocator.Closed() {
		return known.(*parser), nil
	}
	s, err := subjectOnFirstShard(app, value, name)
	if err != nil {
		return nil, err
	}
	if !s.named.Tag.Text {
		return nil, fault.Tag(s.named.Label, errors.New("it is an integer, and Parse reads strings; use strconv.ParseInt"))
	}
	p := &parser{target: s.target, model: s.model, field: s.named}
	p.codes.Limit = 100_000
	app.Parsers.Store(key, p)
	return p, nil
}

func (p *parser) read(place *model.Place, typed string) (number int64, stored string, err error) {
	f, codes := p.field, []string{""}
	needsRow := f.PrintsRowsCode(place)
	if needsRow {
		codes, _ = p.codes.Get(place.ID.Name)
	}
	number, stored, ok := f.ReadTyped(place, typed, codes)
	if !ok && needsRow { // The code is not known yet, or has changed, or is another period's.
		codes, err = p.readCodes(place, typed)
		if err != nil {
			return 0, "", err
		}
		number, stored, ok = f.ReadTyped(place, typed, codes)
	}
	if !ok {
		// The error leaves the text out, since it may be huge, or one typo away from a valid code.
		return 0, "", fmt.Errorf("%w: %s: the text does not fit its format, has a wrong check character, or could mean two numbers; "+
			"ask for it again", fault.ErrUnreadable, f.Label)
	}
	return number, stored, nil
}

// readCodes reads and remembers the codes of the few rows that may have numbered the text.
func (p *parser) readCodes(place *model.Place, typed string) (codes []string, err error) {
	ctx, names := p.target.Context(), p.field.RowsBehind(place, typed)
	rows, err := p.target.Sequences.RowsUnchecked(ctx, names)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 { // Row words the error for a missing sequence.
		own, err := p.target.Sequences.Row(ctx, seqrow.ID{Name: p.field.Sequence})
		return []string{own.Code}, err
	}
	for _, name := range names {
		if row, ok := rows[name]; ok && !slices.Contains(codes, row.Code) {
			codes = append(codes, row.Code)
		}
	}
	p.codes.Put(place.ID.Name, codes)
	return codes, nil
}
