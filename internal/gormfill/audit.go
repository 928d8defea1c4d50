package gormfill

import (
	"cmp"
	"math"
	"slices"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Report is what an audit found for one counter. The root package documents it.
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
// It reads the rows twice. A gapless number up to the first value was committed
// before the records were read, and no record that was read is above the second.
func (f *Filler) Audit(db *gorm.DB, models []any) (reports []Report, err error) {
	surveys, err := f.surveyThrough(db, "Audit", models)
	if err != nil {
		return nil, err
	}
	for _, s := range surveys {
		here, err := s.holders[0].target.asSeenHere()
		if err == nil {
			err = s.readRows(db.Statement.Context, here)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := readRecords(surveys, func(holder) bool { return true }, f.collect); err != nil {
		return nil, err
	}
	for _, s := range surveys {
		after, err := s.latestRows()
		if err != nil {
			return nil, err
		}
		s.addEmptyCounters()
		for _, t := range s.tallies {
			reports = append(reports, f.report(s, t, after))
		}
	}
	slices.SortFunc(reports, func(a, b Report) int { return cmp.Compare(a.Row, b.Row) })
	return reports, nil
}

func (f *Filler) collect(s *survey, t *tally, read reading) {
	field := t.field
	if len(s.holders) == 1 && field.soleKey && !field.tag.Text && !field.tag.Gapless {
		return // the key rules out repeats
	}
	if t.numbers == nil {
		t.numbers = map[format.Day]*numberSet{}
		t.perDay = field.tag.Text && !field.tag.Gapless && read.series.PrintsWholeDate() && f.numbers.MayWrap(t.id)
	}
	var day format.Day
	if t.perDay {
		day = read.values.Day
	}
	if t.numbers[day] == nil {
		t.numbers[day] = &numberSet{}
	}
	t.numbers[day].add(read.number)
}

// latestRows returns each row at the highest value that the app's transaction or
// the claim pool sees.
func (s *survey) latestRows() (map[string]store.Row, error) {
	t := s.holders[0].target
	rows, err := familyOrNone(t.ctx(), t.beside(), s.name)
	if err != nil || !t.inTransaction() {
		return rows, err
	}
	here, err := t.asSeenHere()
	if err != nil {
		return nil, err
	}
	own, err := familyOrNone(t.ctx(), here, s.name)
	for name, row := range own {
		if rows != nil && row.Value >= rows[name].Value {
			rows[name] = row
		}
	}
	return rows, err
}

// addEmptyCounters adds the counters whose records are all gone, unless a
// condition may be hiding them.
func (s *survey) addEmptyCounters() {
	if slices.ContainsFunc(s.holders, holder.seesOnlySome) {
		return
	}
	for name, row := range s.rows {
		if s.tallies[name] != nil || row.Value <= row.Floor() {
			continue
		}
		p := place{id: store.ID{Name: name}}
		told := true
		if name != s.name {
			p.id.Base = s.name
			p.scopes, p.period, told = store.Parts(name)
		}
		for _, h := range s.holders {
			t := h.field.tag
			periodFits := t.ResetFrom != "" || len(t.Series.PeriodOf(20000101)) == len(p.period)
			if told && len(p.scopes) == len(t.Scopes) && periodFits || !told && t.Derived() {
				s.tallyOf(h.field, &p)
			}
		}
	}
}

func (h holder) seesOnlySome() bool {
	stmt := h.target.db.Statement
	_, filtered := stmt.Clauses["WHERE"]
	_, table := dialect.SplitTable(h.target.table())
	_, own := dialect.SplitTable(stmt.Quote(h.model.schema.Table))
	return filtered || len(stmt.Joins) > 0 || table != own && !h.field.tag.PerTable
}

func (f *Filler) report(s *survey, t *tally, after map[string]store.Row) Report {
	row, stored := after[t.id.Name]
	if base, ok := after[s.name]; !stored && ok {
		row = base.Derived(t.id.Name)
	} else if !stored {
		row.Max = math.MaxInt64
	}
	r := Report{
		Row: t.id.Name, Period: t.period, Scope: t.scopes, Count: t.count, Highest: t.highest, Value: row.Value, Unreadable: t.unreadable,
		Remaining: max(min(row.Max, t.limit, s.limit(t.id, row.Code))-max(row.Value, row.Floor()), 0),
		Wrapped:   stored && f.seemsWrapped(t, row),
	}
	for _, numbers := range t.numbers {
		r.Repeated = append(r.Repeated, numbers.repeats()...)
	}
	slices.Sort(r.Repeated)
	r.Repeated = slices.Compact(r.Repeated)
	if before := s.rows[t.id.Name]; t.field.tag.Gapless {
		r.Missing = cmp.Or(t.numbers[0], &numberSet{}).missing(before.Floor()+1, before.Value)
	}
	return r
}
