package reconcile

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/tag"
)

// Report is what an audit found for one counter. The root package documents the fields.
type Report struct {
	Row, Period      string
	Scope            []string
	Count, Highest   int64
	Value, Remaining int64
	Missing          [][2]int64
	Repeated         []int64
	Unreadable       []string
	Wrapped          bool
}

// Audit compares the records with their counters.
//
// Writers may run meanwhile, so it reads the rows before and after the records. A gapless number up
// to the earlier value was committed before the scan, and no scanned number is above the later value.
func Audit(app *appdb.App, db *gorm.DB, models []any) ([]Report, error) {
	sequences, err := sequencesThrough(app, db, "Audit", models)
	if err != nil {
		return nil, err
	}
	for _, s := range sequences {
		s.inAudit, s.keepsAll = true, !s.keyRulesOutRepeats()
		if err := s.checkSecret(false); err != nil {
			return nil, err
		}
		if s.table, err = s.target().InTx(); err != nil {
			return nil, err
		}
	}
	if err := readStored(sequences); err != nil {
		return nil, err
	}
	var reports []Report
	for _, s := range sequences {
		latest, err := s.latestRows()
		if err != nil {
			return nil, err
		}
		s.addEmptyCounters()
		for _, found := range s.findings {
			reports = append(reports, s.report(found, latest))
		}
	}
	slices.SortFunc(reports, func(a, b Report) int { return cmp.Compare(a.Row, b.Row) })
	return reports, nil
}

// keyRulesOutRepeats reports whether the primary key keeps a counter's numbers apart, and gaps
// do not matter. An audit then needs no memory for the numbers.
func (s *sequence) keyRulesOutRepeats() bool {
	c := s.columns[0]
	f, scopes := c.field, c.field.ScopeColumns()
	allowsRepeats := func(part *schema.Field) bool { return part != f.Column && !slices.Contains(scopes, part) }
	return len(s.columns) == 1 && !f.Tag.Gapless && f.Column.PrimaryKey && !slices.ContainsFunc(c.model.Schema.PrimaryFields, allowsRepeats)
}

// keepNumber remembers a number, so that gaps and repeats can be told.
func (s *sequence) keepNumber(found *finding, read *model.Reading) {
	t := found.field.Tag
	if found.numbers == nil {
		found.numbers = map[format.Day]*numberSet{}
		found.perDay = t.Text && !t.Gapless && read.Series.PrintsWholeDate() && s.app.Allocator.MayWrap(found.id)
	}
	var day format.Day
	if found.perDay {
		day = read.Day()
	}
	if found.numbers[day] == nil {
		found.numbers[day] = &numberSet{words: map[int64]uint64{}}
	}
	found.numbers[day].add(read.Number)
}

// latestRows returns each row at the highest value that the app's transaction or
// the claim pool sees.
func (s *sequence) latestRows() (map[string]seqrow.Row, error) {
	rows, err := s.rowsIn(s.target().OnClaimPool(), !s.partial)
	if err != nil || !s.target().InTransaction() {
		return rows, err
	}
	own, err := s.rowsIn(s.table, !s.partial)
	for name, row := range own {
		if rows != nil && row.Value >= rows[name].Value {
			rows[name] = row
		}
	}
	return rows, err
}

// addEmptyCounters adds the counters whose records are all gone, unless a
// condition may be hiding them.
func (s *sequence) addEmptyCounters() {
	if s.partial {
		return
	}
	for name, row := range s.rows {
		if s.findings[name] != nil || row.Value <= row.Floor() {
			continue
		}
		place := model.Place{ID: seqrow.ID{Name: name}}
		partsKnown := true
		if name != s.name {
			place.ID.Base = s.name
			place.Scopes, place.Period, partsKnown = seqrow.Parts(name)
		}
		for _, c := range s.columns {
			if mayCountAt(c.field.Tag, &place, partsKnown) {
				s.findingAt(c.field, &place)
			}
		}
	}
}

// mayCountAt reports whether a tag could have made a row. A hashed name does not tell its parts.
func mayCountAt(t *tag.Tag, place *model.Place, partsKnown bool) bool {
	if !partsKnown {
		return t.Derived()
	}
	const anyDay = 20000101
	periodFits := t.ResetFrom != "" || len(t.Series.PeriodOf(anyDay)) == len(place.Period)
	return periodFits && len(place.Scopes) == len(t.Scopes)
}

func (s *sequence) report(found *finding, latest map[string]seqrow.Row) Report {
	row, stored := latest[found.id.Name]
	if !stored {
		row.Max = math.MaxInt64
		if own, ok := latest[s.name]; ok {
			row = own.Derived(found.id.Name)
		}
	}
	last := min(row.Max, found.limit)
	for _, c := range s.columns {
		if found.id.Base == "" && c.field.UsesOwnRow() || found.id.Base != "" && c.field.Tag.Derived() {
			last = min(last, c.field.Limit(row.Code))
		}
	}
	r := Report{
		Row:        found.id.Name,
		Period:     found.period,
		Scope:      found.scopes,
		Count:      found.count,
		Highest:    found.highest,
		Value:      row.Value,
		Remaining:  max(last-max(row.Value, row.Floor()), 0),
		Unreadable: found.unreadable,
		Wrapped:    stored && s.seemsWrapped(found, row),
	}
	for _, numbers := range found.numbers {
		r.Repeated = append(r.Repeated, numbers.repeated...)
	}
	slices.Sort(r.Repeated)
	r.Repeated = slices.Compact(r.Repeated)
	r.Missing = s.missing(found)
	return r
}

// missing returns the runs of a gapless counter's numbers that no record holds.
func (s *sequence) missing(found *finding) [][2]int64 {
	if !found.field.Tag.Gapless {
		return nil
	}
	before := s.rows[found.id.Name]
	return cmp.Or(found.numbers[0], &numberSet{}).missing(before.Floor()+1, before.Value)
}

func (s *sequence) hasGaps() bool {
	return slices.ContainsFunc(s.sortedFindings(), func(found *finding) bool { return len(s.missing(found)) > 0 })
}

// numberSet holds positive numbers at one bit each, as long as they lie close together.
type numberSet struct {
	words    map[int64]uint64 // n is bit n%64 of word n/64
	repeated []int64          // those that were added more than once
}

func (s *numberSet) add(n int64) {
	bit := uint64(1) << (n % 64)
	if s.words[n/64]&bit != 0 {
		s.repeated = append(s.repeated, n)
	}
	s.words[n/64] |= bit
}

// missing returns the runs from first to last that were never added.
func (s *numberSet) missing(first, last int64) (gaps [][2]int64) {
	covered := first - 1
	for _, index := range slices.Sorted(maps.Keys(s.words)) {
		for word := s.words[index]; word != 0; word &= word - 1 {
			n := index*64 + int64(bits.TrailingZeros64(word))
			if end := min(n-1, last); end > covered {
				gaps = append(gaps, [2]int64{covered + 1, end})
			}
			covered = max(covered, n)
		}
	}
	if covered < last {
		gaps = append(gaps, [2]int64{covered + 1, last})
	}
	return gaps
}
