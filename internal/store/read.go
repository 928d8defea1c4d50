package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const (
	rowsPerStatement = 200
	rowsPerPage      = 5000 // Vitess refuses results of over 10,000
)

// aboutRow is an item of work that concerns one row.
type aboutRow interface{ RowID() seqrow.ID }

func idsOf[T aboutRow](items []T) []seqrow.ID {
	ids := make([]seqrow.ID, len(items))
	for i, item := range items {
		ids[i] = item.RowID()
	}
	return ids
}

func namesOf(ids []seqrow.ID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.Name
	}
	return names
}

// inChunks calls do with a session for each size items.
func inChunks[T aboutRow](ctx context.Context, t *Table, items []T, size int, do func(context.Context, session, []T) error) (err error) {
	for len(items) > 0 && err == nil { // The frames of slices.Chunk would make a new goroutine's stack grow.
		chunk := items[:min(len(items), size)]
		items = items[len(chunk):]
		err = t.run(ctx, chunk[0].RowID().Name, func(ctx context.Context, s session) error { return do(ctx, s, chunk) })
	}
	return err
}

func (s session) selectWhere(condition string) string {
	return "SELECT " + s.selectList + " FROM " + s.table + " WHERE " + condition
}

func (s session) nameIn(args *[]any, names ...string) string {
	return s.columns.Name + " IN (" + s.bindAll(args, names) + ")"
}

func (s session) bindAll(args *[]any, names []string) string {
	bound := make([]string, len(names))
	for i, name := range names {
		bound[i] = s.dialect.Bind(args, name)
	}
	return strings.Join(bound, ", ")
}

// selectListOf returns what scanRows reads.
func selectListOf(d dialect.Dialect, c dialect.Columns) string {
	code, asText := "NULL", d.Traits().AsText
	if c.Code != "" {
		code = d.Exact(c.Code)
	}
	list := []string{c.Value + asText, c.Max + asText, cmp.Or(c.Min, "0") + asText, c.Step + asText, d.Exact(c.Name), code}
	return strings.Join(list, ", ")
}

// scanRows runs a query of the select list. It returns invalid rows too.
func (s session) scanRows(ctx context.Context, query string, args []any, expected int) ([]seqrow.Stored, error) {
	var value, most, least, step, name, code sql.NullString
	into := []any{&value, &most, &least, &step, &name, &code}
	found, capacity := make([]seqrow.Stored, 0, expected), s.valueCapacity
	err := dialect.Each(ctx, s.conn, query, args, func(rows *sql.Rows) error {
		if len(found) == 0 {
			if most, known := s.dialect.Capacity(rows); known {
				capacity = most
			}
		}
		if err := rows.Scan(into...); err != nil {
			return err
		}
		r := seqrow.Stored{Row: seqrow.Row{Name: name.String, Code: code.String}, NullCode: !code.Valid, Capacity: capacity}
		r.Value = integerOf(&r, value, s.columns.Value)
		r.Max, _ = strconv.ParseInt(most.String, 10, 64)
		if r.Max != math.MaxInt64 { // ParseInt cuts the max of an unsigned column down to this, which is fine.
			r.Max = integerOf(&r, most, s.columns.Max)
		}
		r.Min = integerOf(&r, least, s.columns.Min)
		r.Step = integerOf(&r, step, s.columns.Step)
		found = append(found, r)
		return nil
	})
	return found, err
}

// integerOf returns what a column of r holds. It notes in r the first that holds no integer, so that one broken row hides no other.
func integerOf(r *seqrow.Stored, cell sql.NullString, column string) int64 {
	n, err := strconv.ParseInt(cell.String, 10, 64)
	if err != nil && r.Err == nil {
		r.Err = fault.Sequence(fault.ErrInvalidSequence, r.Name,
			"has %s in column %s; set it to a 64-bit integer", cmp.Or(cell.String, "NULL"), column)
	}
	return n
}

// readUnchecked returns those of the named rows that exist, invalid ones too. It locks nothing.
func (s session) readUnchecked(ctx context.Context, names ...string) ([]seqrow.Stored, error) {
	var args []any
	query := s.dialect.Select(dialect.Read{Selects: []string{s.selectWhere(s.nameIn(&args, names...) + s.onlyIf)}})
	return s.scanRows(ctx, query, args, len(names))
}

// read is readUnchecked, but refuses a row on which no claim can be made.
func (s session) read(ctx context.Context, names ...string) (map[string]seqrow.Stored, error) {
	rows, err := s.readUnchecked(ctx, names...)
	if err != nil {
		return nil, err
	}
	return s.byName(rows, names)
}

// readOne returns a row that must exist.
func (s session) readOne(ctx context.Context, name string) (seqrow.Stored, error) {
	rows, err := s.read(ctx, name)
	row, found := rows[name]
	if err == nil && !found {
		err = s.errNoRow(name)
	}
	return row, err
}

// byName returns the rows that were read for names. It refuses any on which no claim can be made.
func (s session) byName(rows []seqrow.Stored, names []string) (map[string]seqrow.Stored, error) {
	asked := make(map[string]bool, len(names))
	for _, name := range names {
		asked[name] = true
	}
	found := make(map[string]seqrow.Stored, len(rows))
	for _, row := range rows {
		_, twice := found[row.Name]
		switch {
		case !asked[row.Name]:
			// Two spellings would be two counters, each blind to the other's rules.
			meant := max(slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, row.Name) }), 0)
			return nil, fault.Sequence(fault.ErrNotFound, names[meant], "is spelled %q in %s; use that spelling", row.Name, s.name)
		case twice:
			return nil, fault.Sequence(fault.ErrInvalidSequence, row.Name,
				"has several rows; keep the one with the highest value and make %s the primary key", s.columns.Name)
		case row.Capacity == 0:
			return nil, fault.Sequence(fault.ErrInvalidSequence, row.Name,
				"is counted in column %s, which is not an integer; make it a bigint", s.columns.Value)
		}
		if err := cmp.Or(row.Err, row.Validate()); err != nil {
			return nil, err
		}
		found[row.Name] = row
	}
	return found, nil
}

// Row returns a row. For a derived one that is missing, it returns the row
// that would be created.
func (t *Table) Row(ctx context.Context, id seqrow.ID) (seqrow.Row, error) {
	row, _, err := t.rowIf(ctx, id, "")
	return row, err
}

// rowIf is Row with a further SQL condition, which starts with " AND". It also reports whether the row exists.
func (t *Table) rowIf(ctx context.Context, id seqrow.ID, onlyIf string) (_ seqrow.Row, exists bool, err error) {
	var row seqrow.Stored
	err = t.run(ctx, id.Name, func(ctx context.Context, s session) (err error) {
		s.onlyIf = onlyIf
		row, err = s.readOne(ctx, id.Name)
		exists = err == nil
		if id.Base != "" && errors.Is(err, errNoRow) {
			row, err = s.readOne(ctx, id.Base)
			row.Row = row.Derived(id.Name)
		}
		return err
	})
	return row.Row, exists, err
}

// LatestRow is Row with all that others have committed, and all that the app's transaction has done to the row.
func (t *Table) LatestRow(ctx context.Context, id seqrow.ID) (seqrow.Row, error) {
	if t.tx == nil || !t.caches {
		return t.Row(ctx, id)
	}
	traits := t.dialect.Traits()
	if traits.ReadsLatest != "" { // A transaction without a snapshot needs no second connection, which a full pooler could not give.
		if row, _, err := t.rowIf(ctx, id, " AND ("+traits.ReadsLatest+")"); !t.IsMissing(err) {
			return row, err
		}
	}
	row, exists, err := t.OnClaimPool().rowIf(ctx, id, "")
	if t.IsMissing(err) && t.MayBeUncommitted(id.Sequence()) {
		return t.Row(ctx, id)
	}
	// Reading a missing row in the transaction could lock the gap in which the claim pool must create that row.
	if err != nil || !exists && traits.CreatesRowsAhead {
		return row, err
	}
	own, err := t.Row(ctx, id)
	if own.Value >= row.Value {
		row.Value, row.Min = own.Value, own.Min // SetNext may have moved the min.
	}
	return row, err
}

// Rows returns those of the named rows that exist, invalid ones too.
func (t *Table) Rows(ctx context.Context, names []string) (map[string]seqrow.Row, error) {
	all := make(map[string]seqrow.Row, len(names))
	for chunk := range slices.Chunk(names, rowsPerStatement) {
		err := t.run(ctx, chunk[0], func(ctx context.Context, s session) error {
			rows, err := s.readUnchecked(ctx, chunk...)
			for _, row := range rows {
				all[row.Name] = row.Row
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// List returns every row in name order, invalid ones too.
func (t *Table) List(ctx context.Context) ([]seqrow.Row, error) { return t.list(ctx, "") }

// RowsOfSequence returns a sequence's own row and those derived from it, by name. A missing table has none.
func (t *Table) RowsOfSequence(ctx context.Context, sequence string) (map[string]seqrow.Row, error) {
	rows, err := t.list(ctx, seqrow.FamilyPrefix(sequence))
	if t.IsMissing(err) {
		return nil, nil
	}
	family := make(map[string]seqrow.Row, len(rows))
	for _, row := range rows {
		if row.Name == sequence || seqrow.DerivesFrom(row.Name, sequence) {
			family[row.Name] = row
		}
	}
	return family, err
}

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// list returns the rows whose names start with prefix. It reads them a page at a time.
func (t *Table) list(ctx context.Context, prefix string) (all []seqrow.Row, err error) {
	for more := true; more && err == nil; {
		err = t.run(ctx, "", func(ctx context.Context, s session) error {
			var args []any
			condition := s.nameLike(&args, likeEscaper.Replace(prefix)+"%")
			if len(all) > 0 {
				condition += " AND " + s.columns.Name + " > " + s.dialect.Bind(&args, all[len(all)-1].Name)
			}
			query := s.selectWhere(condition) + " ORDER BY " + s.table + "." + s.columns.Name
			page, err := s.scanRows(ctx, s.dialect.Select(dialect.Read{Selects: []string{query}, Limit: rowsPerPage}), args, 0)
			if err != nil {
				return err
			}
			for _, row := range page {
				all = append(all, row.Row)
			}
			more = len(page) == rowsPerPage
			return nil
		})
	}
	return all, err
}

func (s session) nameLike(args *[]any, pattern string) string {
	return s.columns.Name + " LIKE " + s.dialect.Bind(args, pattern) + " ESCAPE '!'"
}

// HasDerivedRowAbove reports whether the counter of some scope or period stands above value.
func (t *Table) HasDerivedRowAbove(ctx context.Context, sequence string, value int64) (bool, error) {
	rows, err := t.rowsAbove(ctx, likeEscaper.Replace(sequence)+":_=%", value, 1)
	return len(rows) > 0, err
}

// RowsEndingIn returns the rows whose names have the suffix, and which stand above value.
func (t *Table) RowsEndingIn(ctx context.Context, suffix string, value int64) ([]seqrow.Stored, error) {
	return t.rowsAbove(ctx, "%"+likeEscaper.Replace(suffix), value, 0)
}

func (t *Table) rowsAbove(ctx context.Context, pattern string, value int64, limit int) (rows []seqrow.Stored, err error) {
	err = t.run(ctx, "", func(ctx context.Context, s session) error {
		var args []any
		query := s.selectWhere(s.nameLike(&args, pattern) + " AND " + s.columns.Value + " > " + s.dialect.Bind(&args, value))
		rows, err = s.scanRows(ctx, s.dialect.Select(dialect.Read{Selects: []string{query}, Limit: limit}), args, 0)
		return err
	})
	return rows, err
}
