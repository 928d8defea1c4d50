package numbering

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/record"
)

// search looks for the stored values that some numbers of a draw could repeat: those with the
// same text beside the number, in records with the same values in the question's columns.
type search struct {
	*question
	check  *check
	place  *model.Place
	values []any   // in the question's columns
	alike  string  // values as text, to compare searches by
	prefix string  // what it prints before the number
	dealt  []int64 // the numbers that its records would get

	found     int     // how many taken numbers it has met
	below     string  // if set, the next page of a range ends before this value
	codes     []int64 // the numbers to ask for next, if the values do not sort
	otherCase []int64 // the numbers of stored strings that differ in letter case
}

// ask adds to the checks the numbers that are taken: by stored records, or by the records in beside, which
// are in the same INSERT. With seeOwn it reads the uncommitted records of the app's transaction too.
func (c *Call) ask(t appdb.Target, checks []*check, seeOwn bool, beside []record.Record) error {
	table, err := t.DescribeOnce()
	if err != nil {
		return err
	}
	// Another plugin may rewrite the name of a table that the server does not list, so a question may fail.
	mustNotFail := t.InTransaction() && t.Dialect().Traits().FailureAborts
	if table == nil && mustNotFail {
		return nil
	}
	questions := c.questionsAbout(t, table, checks)
	if len(questions) == 0 {
		return nil
	}
	for _, q := range questions {
		q.addPresets(beside)
	}
	err = t.ReadCommitted(table, seeOwn, func(reader appdb.Reader) error {
		for _, q := range questions {
			if err := q.ask(reader, q.searches); err != nil {
				return err
			}
		}
		return nil
	})
	if class := t.Dialect().Classify(err); !mustNotFail && (table == nil || class == dialect.Denied || class == dialect.MissingTable) {
		err = nil // A table that cannot be read must not keep records from being stored.
	}
	for _, k := range checks {
		for _, s := range k.searches {
			if len(s.otherCase) == 0 || err != nil {
				continue
			}
			var ignoresCase bool
			if ignoresCase, err = t.IgnoresCase(s.field.Column.DBName); ignoresCase {
				k.taken = append(k.taken, s.otherCase...)
			}
		}
		slices.Sort(k.taken)
	}
	return err
}

// questionsAbout sorts the checks' numbers into searches, and those into questions.
func (c *Call) questionsAbout(t appdb.Target, table *dialect.Table, checks []*check) (asked []*question) {
	byField := map[*model.Field][]*question{}
	for _, k := range checks {
		searched := map[string]*search{}
		for _, n := range k.numbers {
			if _, met := byField[n.Field]; !met {
				byField[n.Field] = c.questionsOf(t, table, n.Field)
			}
			applies := false
			for i, q := range byField[n.Field] {
				values := appdb.TupleOf(c.Records[n.Record], q.columns, table)
				if values == nil || applies && !q.unique {
					continue
				}
				// A soft-deleted record keeps its number, even if the key leaves it out.
				applies = applies || c.Model.DeletedAt == "" || !strings.Contains(q.where, c.Model.DeletedAt)
				s := &search{question: q, check: k, place: n.Place, values: values, alike: fmt.Sprintf("%#v", values)}
				name := fmt.Sprint(n.Field.Label, i, s.alike, s.print(1))
				if searched[name] == nil {
					s.prefix, _ = n.Place.Series.Layout.Around(n.Field.Values(n.Place, 0, k.draw.origin()))
					searched[name] = s
					k.searches, q.searches = append(k.searches, s), append(q.searches, s)
					q.byAlike[s.alike] = append(q.byAlike[s.alike], s)
				}
				searched[name].dealt = append(searched[name].dealt, n.N)
			}
		}
	}
	for _, questions := range byField {
		for _, q := range questions {
			if len(q.searches) > 0 {
				asked = append(asked, q)
			}
		}
	}
	return asked
}

// questionsOf returns one question for each way in which a number can repeat: in each unique key that holds the column,
// and for a string also within its scopes. Outside a key, an equal integer may belong to another period or sequence.
func (c *Call) questionsOf(t appdb.Target, table *dialect.Table, f *model.Field) (all []*question) {
	add := func(columns []string, where string, unique bool) {
		q := &question{target: t, table: table, field: f, where: where, unique: unique, byAlike: map[string][]*search{}}
		for _, name := range columns {
			column := appdb.FieldNamed(c.Model.Schema, name)
			if column == nil || table.Denies(name) {
				return
			}
			if column != f.Column && !slices.Contains(q.columns, column) {
				q.columns = append(q.columns, column)
			}
		}
		q.plan()
		all = append(all, q)
	}
	keys, _ := appdb.UniqueKeys(c.Model.Schema, table)
	for _, key := range keys {
		if key.Has(f.Column.DBName) {
			add(slices.Concat(key.Columns, c.selectorsOf(key)), key.Where, true)
		}
	}
	scopes := f.ScopeColumns()
	scopesShow := len(scopes) == len(f.Tag.Scopes) || len(f.Tag.HiddenScopes()) == 0
	if table != nil && f.Tag.Text && !f.Tag.Cycle && scopesShow {
		columns := []string{f.Column.DBName}
		for _, scope := range scopes {
			columns = append(columns, scope.DBName)
		}
		add(columns, "", false)
	}
	return all
}

// ColumnsAsked returns the other columns whose values decide whether a number of f repeats a stored one.
func (c *Call) ColumnsAsked(table *dialect.Table, f *model.Field) (columns []*schema.Field) {
	for _, q := range c.questionsOf(c.Target, table, f) {
		columns = append(columns, q.columns...)
	}
	return columns
}

// equalsConstant matches kind = 'bill', also as PostgreSQL rewrites it.
var equalsConstant = regexp.MustCompile(`(\w+)[\s)"\x60]*(?:::[\w ]+?)?\s*=\s*(?:'|\d|true|false)`)

// selectorsOf returns the columns by which a partial key picks its records. Asking for the new
// record's values in them finds nothing if that record is not in the key.
func (c *Call) selectorsOf(key dialect.Key) (columns []string) {
	if strings.Contains(strings.ToUpper(key.Where), " OR ") {
		return nil
	}
	for _, match := range equalsConstant.FindAllStringSubmatch(key.Where, -1) {
		if appdb.FieldNamed(c.Model.Schema, match[1]) != nil {
			columns = append(columns, match[1])
		}
	}
	return columns
}

// addPresets counts as stored the numbers that other records of the same INSERT bring.
func (q *question) addPresets(records []record.Record) {
	for _, r := range records {
		if len(records) == 1 || r.IsBlank(q.field.Column) {
			continue
		}
		for _, s := range q.byAlike[fmt.Sprintf("%#v", appdb.TupleOf(r, q.columns, q.table))] {
			s.noteStored(r.Value(q.field.Column).String())
		}
	}
}

// noteStored notes a value of a record that the search is about.
func (s *search) noteStored(value string) {
	switch n, exact := s.field.NumberIn(s.place, s.check.draw.origin(), value); {
	case n < s.check.from || n > s.check.to:
	case exact:
		s.check.taken, s.found = append(s.check.taken, n), s.found+1
	default:
		s.otherCase = append(s.otherCase, n)
	}
}

// print returns what the field holds for the number n, as text.
func (s *search) print(n int64) string {
	if !s.field.Tag.Text {
		return fmt.Sprint(n)
	}
	return s.place.Series.Layout.Print(s.field.Values(s.place, n, s.check.draw.origin()))
}

// shareWithOthers marks the draw's values as taken in the checks of later rows, whose counters may print the same values.
func (k *check) shareWithOthers() {
	for _, s := range k.searches {
		for _, other := range s.byAlike[s.alike] {
			if other.check.draw.Name <= k.draw.Name || s.startsApartFrom(other) {
				continue
			}
			for _, b := range k.draw.Blocks {
				for i := range b.Len() {
					other.noteStored(s.print(min(b.First+i, k.to)))
				}
			}
		}
	}
}

// startsApartFrom reports whether the prefixes alone keep the values of two searches apart.
func (s *search) startsApartFrom(other *search) bool {
	shared := min(len(s.prefix), len(other.prefix))
	return !strings.EqualFold(s.prefix[:shared], other.prefix[:shared])
}

// keyColumnsOf returns the columns that were asked about, and that may differ between the records of one counter.
func (k *check) keyColumnsOf(f *model.Field) (columns []*schema.Field) {
	for _, s := range k.searches {
		for _, column := range s.columns {
			if s.field == f && !slices.Contains(f.ScopeColumns(), column) && !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	return columns
}
