package seqplugin

import (
	"cmp"
	"context"
	"strings"

	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin/internal/fault"
	"github.com/seqplugin/seqplugin/internal/seqrow"
	"github.com/seqplugin/seqplugin/internal/store"
)

// Sequence is one row of the sequence table, and the GORM model of the standard
// table. AutoMigrate creates that table if it is missing, and never alters it.
type Sequence struct {
	// Name is what tags and calls refer to. Its type carries the whole table's
	// DDL, so that the migrator has no other column to compare and alter.
	Name string `gorm:"column:name;primaryKey;type:varchar(100) NOT NULL, code varchar(5) NOT NULL DEFAULT '00000', value bigint NOT NULL DEFAULT 0, min bigint NOT NULL DEFAULT 0, max bigint NOT NULL DEFAULT 99999999, step int NOT NULL DEFAULT 1000"`
	// Code is printed in string numbers.
	Code string `gorm:"column:code;-:migration;default:00000"`
	// Value is the highest number reserved so far.
	Value int64 `gorm:"column:value;-:migration"`
	// Min is the first number, but zero is never issued.
	Min int64 `gorm:"column:min;-:migration"`
	// Max is the last number.
	Max int64 `gorm:"column:max;-:migration;default:99999999"`
	// Step is the least that a process reserves at a time. 1 turns caching off.
	Step int `gorm:"column:step;-:migration;default:1000"`
}

// sequenceDDL tells the migrator's statement for a Sequence from any other.
var sequenceDDL = strings.Join(store.ColumnDefinitions(store.StandardColumns)[1:], ", ")

// addTableOptions makes options follow the migrator's statement for a Sequence.
func addTableOptions(db *gorm.DB, options string) error {
	if options == "" {
		return nil
	}
	return db.Callback().Raw().Before("gorm:raw").Register("seqplugin:table_options", func(db *gorm.DB) {
		sql := db.Statement.SQL.String()
		if strings.HasPrefix(sql, "CREATE TABLE ") && strings.Contains(sql, sequenceDDL) {
			db.Statement.SQL.WriteString(options)
		}
	})
}

// TableName returns t_sequence, whatever the naming strategy.
func (Sequence) TableName() string { return "t_sequence" }

// Columns names the sequence table's columns for [WithColumns]. An empty field
// means the standard name, which is the field's name in lower case.
type Columns struct {
	Name, Code, Value, Min, Max, Step string
}

// NoColumn says, as Code or Min in [Columns], that the table has no such column.
const NoColumn = "-"

// CreateTable creates the sequence table if it is missing, with no rows. It is
// safe from many processes at once, and needs no DDL rights if the table exists.
func (a *Allocator) CreateTable(ctx context.Context) error {
	table, err := a.core.Table(ctx, "")
	if err != nil {
		return err
	}
	return table.Create(ctx)
}

// Define inserts the rows that are missing and never changes one that exists.
// Zero fields take the standard table's defaults, except that a default step is
// at most a hundredth of the range.
func (a *Allocator) Define(ctx context.Context, seqs ...Sequence) error {
	rows := make([]seqrow.Row, len(seqs))
	for i, seq := range seqs {
		rows[i] = seq.withDefaults()
		if err := checkDefinition(rows[i]); err != nil {
			return err
		}
	}
	for _, row := range rows {
		table, err := a.core.Table(ctx, row.Name)
		if err != nil {
			return err
		}
		if err := table.Define(ctx, row); err != nil {
			return err
		}
	}
	return nil
}

func (s Sequence) withDefaults() seqrow.Row {
	row := seqrow.Row{
		Name: s.Name, Code: cmp.Or(s.Code, seqrow.DefaultCode),
		Value: s.Value, Min: s.Min, Max: cmp.Or(s.Max, seqrow.DefaultMax),
	}
	defaultStep := max(min(seqrow.DefaultStep, row.Span()/100), 1)
	row.Step = cmp.Or(int64(s.Step), defaultStep)
	return row
}

func checkDefinition(row seqrow.Row) error {
	if err := seqrow.CheckName(row.Name); err != nil {
		return err
	}
	if row.Name == "" || row.Name != strings.TrimSpace(row.Name) {
		return fault.Sequence(ErrInvalidSequence, row.Name, "has no usable name; give it one with no spaces around it")
	}
	if row.Max > 0 && row.Value > row.Max {
		return fault.Sequence(ErrInvalidSequence, row.Name, "has value %d above its max of %d; raise Max", row.Value, row.Max)
	}
	return row.Validate()
}

// Extend raises the max of a row, and first of the rows derived from it that share
// its old max. It never lowers one. A max that a field known to this process could
// not hold or print is [ErrExhausted], so widen the field and its format first.
//
// On PostgreSQL it misses a derived row whose first record is not committed yet. The
// same call in the same process then mends that, as does one with that row's own name.
func (a *Allocator) Extend(ctx context.Context, name string, newMax int64) error {
	return a.core.Extend(ctx, name, newMax)
}

// List returns every row of the table in name order, derived rows included.
func (a *Allocator) List(ctx context.Context) ([]Sequence, error) {
	table, err := a.core.Table(ctx, "")
	if err != nil {
		return nil, err
	}
	rows, err := table.List(ctx)
	if err != nil {
		return nil, err
	}
	seqs := make([]Sequence, len(rows))
	for i, r := range rows {
		seqs[i] = Sequence{Name: r.Name, Code: r.Code, Value: r.Value, Min: r.Min, Max: r.Max, Step: int(r.Step)}
	}
	return seqs, nil
}
