package numbering

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/appdb"
	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/model"
)

const (
	newestRecords        = 10_000 // how many are read if no index leads to the numbers
	searchesPerStatement = 200
	valuesPerPage        = 5000 // Vitess refuses results of over 10,000
	codesAhead           = 2000 // how many numbers after the drawn ones writeCodes lists, to span the gap of a restart

	// Numbers of varying width do not sort, so the server scans all of a counter's records for them. A
	// counter that is past longestScan lists the values in an IN instead, as it does for scrambled codes.
	longestScan = 1_000_000
)

// question asks the app's table which numbers one field holds under one unique key. Its searches share their statements.
type question struct {
	target   appdb.Target
	table    *dialect.Table // nil if the server does not list it
	field    *model.Field
	columns  []*schema.Field // the key's other columns; without a key, the scopes
	where    string          // the condition of a partial key
	unique   bool            // a unique key holds the field
	searches []*search
	byAlike  map[string][]*search // the searches, by their values in the columns

	byNumber, byScope bool // an index leads to the numbers, or to the records of a scope
	sharedByScopes    bool // the counters of all scopes compete for the key's values
}

// plan chooses how to read, by the table's indexes.
func (q *question) plan() {
	t, scopes := q.field.Tag, q.field.ScopeColumns()
	for i, scope := range scopes {
		printed := len(scopes) == len(t.Scopes) && !slices.Contains(t.HiddenScopes(), t.Scopes[i]) || len(t.HiddenScopes()) == 0
		separates := printed || t.FormatFrom != "" || t.Coding.Scramble || slices.Contains(q.columns, scope)
		q.sharedByScopes = q.sharedByScopes || !separates
	}
	if q.byNumber = q.unique; q.unique {
		return
	}
	for _, index := range slices.Concat(q.table.Keys, q.table.Indexes) {
		for _, name := range index.Columns {
			column := appdb.FieldNamed(q.field.Column.Schema, name)
			q.byNumber = q.byNumber || index.Where == "" && column == q.field.Column
			if index.Where != "" || !slices.Contains(q.columns, column) {
				break
			}
			q.byScope = true
		}
	}
}

// sorts reports whether the stored values are in the order of their numbers, so that a range finds them.
func (s *search) sorts() bool {
	column, listed := s.table.Column(s.field.Column.DBName)
	ofOtherType := listed && HasServer(s.target) && (column.Capacity > 0) == s.field.Tag.Text
	layout := s.place.Series.Layout
	tooLongToScan := layout.Varies() && s.check.from > longestScan
	return layout.Sorts() && !ofOtherType && !tooLongToScan
}

// ask sends one statement for many searches, which as a rule finds nothing. If it finds a full page, each is asked alone.
func (q *question) ask(reader appdb.Reader, searches []*search) error {
	size := searchesPerStatement
	for _, s := range searches {
		if s.check.draw.mayReorder && !s.sorts() { // It lists all of its draw, and a statement's parameters are limited.
			size = min(size, 1+valuesPerPage/len(s.check.numbers))
		}
	}
	for chunk := range slices.Chunk(searches, size) {
		found, err := q.read(reader, chunk)
		for _, s := range chunk {
			switch {
			case err != nil:
			case len(found) == valuesPerPage && len(chunk) > 1:
				err = q.ask(reader, []*search{s})
			case s.sorts():
				err = s.readLowerPages(reader, found)
			default:
				err = s.readLaterCodes(reader)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readLowerPages goes on below a full page, unless the highest number is all that counts.
func (s *search) readLowerPages(reader appdb.Reader, page []string) (err error) {
	defer func() { s.below = "" }()
	for len(page) == valuesPerPage && err == nil {
		if s.check.maySkip && !s.place.Series.Layout.Varies() && len(s.check.taken) > 1 {
			s.check.many = true
			return nil
		}
		s.below = page[len(page)-1]
		page, err = s.read(reader, []*search{s})
	}
	return err
}

// readLaterCodes serves values that do not sort. It asks for page after page of later numbers, until a page has none stored.
func (s *search) readLaterCodes(reader appdb.Reader) (err error) {
	defer func() { s.codes = nil }()
	for known := 0; s.found > known && err == nil; {
		known = s.found
		s.codes = s.numbersAfter(slices.Max(s.codes), valuesPerPage)
		if len(s.codes) > 0 {
			_, err = s.read(reader, []*search{s})
		}
	}
	return err
}

func (s *search) numbersAfter(n, count int64) (numbers []int64) {
	for i := range min(count, s.check.to-n) {
		numbers = append(numbers, n+1+i)
	}
	return numbers
}

// read sends one statement, and adds what it finds to the searches. It returns those values, from the highest down for a single search.
func (q *question) read(reader appdb.Reader, searches []*search) (found []string, err error) {
	w := questionWriter{q.target.NewStatement(), q, q.target.Dialect().Quote(q.field.Column.DBName)}
	read := w.writeSelect(reader.Table, searches)
	read.Lock = reader.Lock
	err = reader.Each(q.target.Dialect().Select(read), w.Vars, func(rows *sql.Rows) error {
		var first int
		var value string
		if err := rows.Scan(&first, &value); err != nil {
			return err
		}
		found = append(found, value)
		for _, s := range searches {
			if s.alike == searches[first].alike {
				s.noteStored(value)
			}
		}
		return nil
	})
	return found, err
}

type questionWriter struct {
	*gorm.Statement
	question *question
	column   string // the field's, quoted
}

// writeSelect selects two columns: the position of the first search that a record belongs to, and the record's value.
func (w questionWriter) writeSelect(table string, searches []*search) dialect.Read {
	w.WriteString("SELECT CASE")
	for i, s := range searches {
		w.WriteString(" WHEN ")
		w.writeAlike(s)
		w.WriteString("1 = 1 THEN " + strconv.Itoa(i))
	}
	w.WriteString(" END, " + w.column + w.question.target.Dialect().Traits().AsText + " AS stored_value FROM ")
	w.writeSource(table, searches)
	w.WriteString(" WHERE ")
	w.writeAny(searches, w.writeRange)
	if w.question.where != "" {
		w.WriteString(" AND (" + w.question.where + ")")
	}
	limit := valuesPerPage
	switch {
	case len(searches) > 1:
	case searches[0].sorts():
		w.WriteString(" ORDER BY " + w.column + " DESC")
	default:
		limit = 0
	}
	return dialect.Read{Selects: []string{w.SQL.String()}, Limit: limit}
}

// writeSource writes the table if an index leads to the numbers, and otherwise a subquery for its
// newest records. With an index on the scopes, those are the newest records of the searches' scopes.
func (w questionWriter) writeSource(table string, searches []*search) {
	q, quote := w.question, w.question.target.Dialect().Quote
	if q.byNumber {
		w.WriteString(table)
		return
	}
	w.WriteString("(SELECT " + w.column)
	for _, column := range q.columns {
		w.WriteString(", " + quote(column.DBName))
	}
	w.WriteString(" FROM " + table)
	if q.byScope {
		w.WriteString(" WHERE ")
		w.writeAny(searches, func(*search) { w.WriteString("1 = 1") })
	}
	if key := q.field.Column.Schema.PrioritizedPrimaryField; key != nil && !q.table.Denies(key.DBName) {
		w.WriteString(" ORDER BY " + quote(key.DBName) + " DESC")
	}
	w.WriteString(fmt.Sprintf(" LIMIT %d) newest", newestRecords))
}

// writeAny writes that a record has the values of some search, and meets the condition that writeMore adds for it.
func (w questionWriter) writeAny(searches []*search, writeMore func(*search)) {
	before := "("
	for _, s := range searches {
		w.WriteString(before)
		w.writeAlike(s)
		writeMore(s)
		before = " OR "
	}
	w.WriteString(")")
}

// writeAlike writes that a record has the search's values, and ends where another condition can follow.
func (w questionWriter) writeAlike(s *search) {
	d := w.question.target.Dialect()
	for i, column := range w.question.columns {
		w.compare(d.Quote(column.DBName)+" = ", s.values[i])
		if _, isText := s.values[i].(string); isText && !w.question.unique { // ACME and acme are two scopes.
			w.compare(" AND "+d.Exact(d.Quote(column.DBName))+" = ", s.values[i])
		}
		w.WriteString(" AND ")
	}
}

func (w questionWriter) writeRange(s *search) {
	if !s.sorts() {
		w.writeCodes(s)
		return
	}
	if s.below != "" {
		w.compare(w.column+" < ", s.below)
		w.WriteString(" AND ")
	}
	if !s.field.Tag.Text {
		w.compare(w.column+" BETWEEN ", s.check.from)
		w.compare(" AND ", s.check.to)
		return
	}
	lowest, highest := s.print(min(s.check.from, s.check.to)), s.print(s.check.to)
	layout := s.place.Series.Layout
	prefix, suffix := layout.Around(s.field.Values(s.place, 0, s.check.draw.origin()))
	if suffix != "" { // Under {seq}/{yyyy} the range also holds the other years.
		w.compare("REPLACE("+w.column+", ", suffix)
		w.WriteString(", '') <> " + w.column + " AND ")
	}
	if !layout.Varies() {
		w.compare(w.column+" BETWEEN ", lowest)
		w.compare(" AND ", highest)
		return
	}
	// 10 sorts before 9, so the length decides first. Unlike LENGTH, SUBSTR counts characters on every engine.
	longerThan := func(length int) string { return fmt.Sprintf("SUBSTR(%s, %d) <> ''", w.column, length+1) }
	length := utf8.RuneCountInString(lowest)
	w.compare(w.column+" BETWEEN ", prefix+"0")
	w.compare(" AND ", prefix+"A")
	w.compare(" AND ("+longerThan(length)+" OR "+longerThan(length-1)+" AND "+w.column+" >= ", lowest)
	w.WriteString(") AND NOT " + longerThan(len(highest)))
}

func (w questionWriter) writeCodes(s *search) {
	if s.codes == nil {
		_, highest := s.check.draw.span()
		if s.check.draw.mayReorder {
			s.dealt = nil
			for _, b := range s.check.draw.Blocks {
				s.dealt = append(s.dealt, s.numbersAfter(b.First-1, b.Len())...)
			}
		}
		s.codes = slices.Concat(s.dealt, s.numbersAfter(highest, codesAhead/int64(len(s.searches))))
	}
	w.WriteString(w.column + " IN (NULL")
	for _, n := range s.codes {
		w.compare(", ", s.print(n))
	}
	w.WriteString(")")
}

// compare writes some SQL, and then a value.
func (w questionWriter) compare(before string, value any) {
	w.WriteString(before)
	switch value.(type) {
	case int64, string:
		w.WriteString(w.question.target.Dialect().Bind(&w.Vars, value))
	default:
		w.AddVar(w.Statement, value)
	}
}

// holdsKeyBetween reports whether a unique key on f alone holds a number of that range. If the query fails, the insert will say why.
func (c *Call) holdsKeyBetween(f *model.Field, lowest, highest int64) bool {
	t := c.Target
	table, _ := t.DescribeOnce()
	isOwn := func(key dialect.Key) bool { return len(key.Columns) == 1 && key.Has(f.Column.DBName) }
	if keys, _ := appdb.UniqueKeys(c.Model.Schema, table); !slices.ContainsFunc(keys, isOwn) {
		return false
	}
	query := fmt.Sprintf("SELECT 1 FROM %s WHERE %s BETWEEN %d AND %d LIMIT 1", t.Table(), t.Dialect().Quote(f.Column.DBName), lowest, highest)
	found, _ := dialect.One(t.Context(), t.Conn(), query, nil, new(int))
	return found
}
