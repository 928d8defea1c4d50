package reconcile

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"strings"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/counter"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

var errNeedsScan = errors.New("the column must be read through GORM")

// skim finds each counter's highest number for Setup, with one query of only the needed columns. A value
// that differs from an earlier one only in its digits is read without filling a struct.
// After an error the column must be scanned, which reads in pages and says what is wrong with a record.
func (c *column) skim() error {
	f, t, locator := c.field, c.target, c.target.Locator()
	if _, unstored := f.UnstoredInput(); unstored || f.CallsMethods() || !f.Column.Readable {
		return errNeedsScan
	}
	locator.Describe = c.describe
	columns := append([]*schema.Field{f.Column}, f.InputColumns()...)
	texts, dest := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		dest[i] = &texts[i]
		if column == f.DateColumn() && f.Tag.Text { // A string prints its period, so its date may differ.
			dest[i] = new(any)
		}
	}
	patterns := map[string]pattern{} // by the inputs of their records
	var inputs []byte
	query := t.Dialect().Select(dialect.Read{Selects: []string{c.selectNumbered(columns)}, Limit: math.MaxInt})
	return dialect.Each(t.Context(), t.Conn(), query, nil, func(rows *sql.Rows) error {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		inputs = inputs[:0]
		for _, text := range texts[1:] {
			inputs = append(binary.AppendUvarint(inputs, uint64(len(text.String))), text.String...)
		}
		held := texts[0].String
		p := patterns[string(inputs)]
		if n := p.numberIn(held); n > 0 {
			p.found.highest = max(p.found.highest, n)
			return nil
		}
		r, err := record.Scan(t.Context(), rows, c.model.Schema, columns)
		if err != nil || r.Value(f.Column) == (record.Value{}) {
			return err
		}
		read, err := locator.Read(f, r, c.sequence.codes)
		if err != nil || read.Number == 0 {
			return errNeedsScan
		}
		if len(patterns) == maxPatterns {
			clear(patterns)
		}
		found := c.sequence.findingAt(f, &read.Place)
		patterns[string(inputs)] = patternOf(f, &read, held, found)
		if read.Number > found.highest {
			found.highest, found.highestText = read.Number, held
		}
		return nil
	})
}

const maxPatterns = 100_000

// pattern is the values of one length that have the same text around a decimal number. The zero pattern fits no value.
type pattern struct {
	before, after string
	length        int
	found         *finding // of their counter
}

// patternOf returns the pattern of a value that was read, unless its number is a code, has a check, or has earlier formats.
func patternOf(f *model.Field, read *model.Reading, held string, found *finding) pattern {
	layout := read.Series.Layout
	before, after := layout.Around(f.Values(&read.Place, read.Number, &counter.Origin{Code: read.Code}))
	p := pattern{before, after, len(held), found}
	if !f.Tag.Coding.IsPlain() || !layout.Sorts() || len(read.Series.Layouts) > 1 || p.numberIn(held) != read.Number {
		return pattern{}
	}
	return p
}

// numberIn returns 0 if the value does not fit the pattern.
func (p pattern) numberIn(value string) int64 {
	digits, starts := strings.CutPrefix(value, p.before)
	digits, ends := strings.CutSuffix(digits, p.after)
	if len(value) != p.length || !starts || !ends {
		return 0
	}
	n, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return 0
	}
	return int64(n)
}
