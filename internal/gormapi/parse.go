package gormapi

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/bounded"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/reconcile"
	"github.com/seqplugin/seqplugin/internal/record"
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
		if codes, err = codesBehind(p.target, f, place, typed); err != nil {
			return 0, "", err
		}
		p.codes.Put(place.ID.Name, codes)
		number, stored, ok = f.ReadTyped(place, typed, codes)
	}
	if !ok {
		// The error leaves the text out, since it may be huge, or one typo away from a valid code.
		return 0, "", fmt.Errorf("%w: %s: the text does not fit its format, has a wrong check character, or could mean two numbers; "+
			"ask for it again", fault.ErrUnreadable, f.Label)
	}
	return number, stored, nil
}
