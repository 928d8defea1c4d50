package survey

import (
	"context"
	"maps"
	"slices"

	"github.com/seqplugin/seqplugin/internal/format"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// readRows notes the rows that the survey is about, and their codes.
func (s *survey) readRows(ctx context.Context, table *store.Table) error {
	rows, err := s.currentRows(ctx, table)
	if err != nil {
		return err
	}
	s.rows = rows
	s.codes = codesOf(table, s.sequence, rows)
	return nil
}

// currentRows returns the sequence's rows. For a part of the records those are only its
// own and those of the findings, so that one tenant does not pay for all the others.
func (s *survey) currentRows(ctx context.Context, table *store.Table) (map[string]seqrow.Row, error) {
	if !s.partial || s.needsAllRows {
		return table.FamilyOrNone(ctx, s.sequence)
	}
	names := slices.Sorted(maps.Keys(s.findings))
	if s.findings[s.sequence] == nil {
		names = append(names, s.sequence)
	}
	rows, err := table.Pick(ctx, names)
	if table.IsMissing(err) {
		return nil, nil
	}
	return rows, err
}

// mayLackACode reports whether an unreadable value might print the code of a row that was not read.
func (s *survey) mayLackACode() bool {
	for _, found := range s.findings {
		t := found.field.Tag
		printsRowsCode := t.Code == "" && (t.FormatFrom != "" || t.Series.Layout.Prints(format.Code))
		if printsRowsCode && len(found.unreadable) > 0 {
			return true
		}
	}
	return false
}

// Codes returns the codes that a stored string of the sequence may print.
func Codes(ctx context.Context, table *store.Table, sequence string) ([]string, error) {
	rows, err := table.FamilyOrNone(ctx, sequence)
	if err != nil {
		return nil, err
	}
	return codesOf(table, sequence, rows), nil
}

// codesOf returns each code once, and that of the sequence's own row first.
func codesOf(table *store.Table, sequence string, rows map[string]seqrow.Row) []string {
	codes := []string{table.DefaultCode()}
	if row, ok := rows[sequence]; ok {
		codes[0] = row.Code
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		if !slices.Contains(codes, rows[name].Code) {
			codes = append(codes, rows[name].Code)
		}
	}
	return codes
}
