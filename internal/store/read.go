package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
)

const (
	rowsPerStatement = 200
	rowsPerPage      = 5000 // Vitess refuses results of over 10,000
)

func (s session) selectWhere(condition string) string {
	return "SELECT " + s.selectList + " FROM " + s.table + " WHERE " + condition
}

func (s session) nameIn(args *[]any, names []string) string {
	bound := make([]string, len(names))
	for i, name := range names {
		bound[i] = s.dialect.Bind(args, name)
	}
	return s.columns.Name + " IN (" + strings.Join(bound, ", ") + ")"
}

// read returns those of the named rows that exist, and locks nothing.
func (s session) read(ctx context.Context, names ...string) (map[string]seqrow.Stored, error) {
	rows, err := s.pick(ctx, names)
	if err != nil {
		return nil, err
	}
	return s.byName(rows, names)
}

// pick is read without its checks.
func (s session) pick(ctx context.Context, names []string) ([]seqrow.Stored, error) {
	var args []any
	query := s.dialect.Select(dialect.Read{Selects: []string{s.selectWhere(s.nameIn(&args, names))}})
	return s.scanRows(ctx, query, args)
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

// byName refuses rows on which no claim can be made.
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
	var row seqrow.Stored
	err := t.run(ctx, id.Name, func(ctx context.Context, s session) (err error) {
		row, err = s.readOne(ctx, id.Name)
		if id.Base != "" && errors.Is(err, errNoRow) {
			row, err = s.readOne(ctx, id.Base)
			row.Row = row.Derived(id.Name)
		}
		return err
	})
	return row.Row, err
}

// Rows returns those of the named rows that exist. Like Row, it refuses one that can give no number.
func (t *Table) Rows(ctx context.Context, names []string) (map[string]seqrow.Row, error) {
	return t.readNamed(ctx, names, func(ctx context.Context, s session, names []string) ([]seqrow.Stored, error) {
		found, err := s.read(ctx, names...)
		return slices.Collect(maps.Values(found)), err
	})
}

// RowsUnchecked returns those of the named rows that exist, invalid ones too.
func (t *Table) RowsUnchecked(ctx context.Context, names []string) (map[string]seqrow.Row, error) {
	return t.readNamed(ctx, names, func(ctx context.Context, s session, names []string) ([]seqrow.Stored, error) {
		return s.pick(ctx, names)
	})
}

type namedReader func(ctx context.Context, s session, names []string) ([]seqrow.Stored, error)

func (t *Table) readNamed(ctx context.Context, names []string, read namedReader) (map[string]seqrow.Row, error) {
	all := make(map[string]seqrow.Row, len(names))
	for chunk := range slices.Chunk(names, rowsPerStatement) {
		err := t.run(ctx, chunk[0], func(ctx context.Context, s session) error {
			rows, err := read(ctx, s, chunk)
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

// family returns a sequence's own row and those derived from it, by name.
func (t *Table) family(ctx context.Context, sequence string) (map[string]seqrow.Row, error) {
	rows, err := t.list(ctx, seqrow.FamilyPrefix(sequence))
	family := make(map[string]seqrow.Row, len(rows))
	for _, row := range rows {
		if row.Name == sequence || seqrow.DerivesFrom(row.Name, sequence) {
			family[row.Name] = row
		}
	}
	return family, err
}

// RowsOfSequence returns a sequence's own row and those derived from it, by name. A missing table has none.
func (t *Table) RowsOfSequence(ctx context.Context, sequence string) (map[string]seqrow.Row, error) {
	rows, err := t.family(ctx, sequence)
	if t.IsMissing(err) {
		return nil, nil
	}
	return rows, err
}

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// list returns the rows whose names start with prefix.
func (t *Table) list(ctx context.Context, prefix string) ([]seqrow.Row, error) {
	var all []seqrow.Row
	for {
		var page []seqrow.Stored
		err := t.run(ctx, "", func(ctx context.Context, s session) (err error) {
			page, err = s.nextPage(ctx, prefix, all)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, row := range page {
			all = append(all, row.Row)
		}
		if len(page) < rowsPerPage {
			return all, nil
		}
	}
}

func (s session) nextPage(ctx context.Context, prefix string, before []seqrow.Row) ([]seqrow.Stored, error) {
	var args []any
	name := s.columns.Name
	condition := name + " LIKE " + s.dialect.Bind(&args, likeEscaper.Replace(prefix)+"%") + " ESCAPE '!'"
	if len(before) > 0 {
		condition += " AND " + name + " > " + s.dialect.Bind(&args, before[len(before)-1].Name)
	}
	query := s.selectWhere(condition) + " ORDER BY " + s.table + "." + name
	return s.scanRows(ctx, s.dialect.Select(dialect.Read{Selects: []string{query}, Limit: rowsPerPage}), args)
}
