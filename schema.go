package seqplugin

import (
	"strings"

	"gorm.io/gorm"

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

// TableName returns t_sequence, whatever the naming strategy.
func (Sequence) TableName() string { return "t_sequence" }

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

// Columns names the sequence table's columns for [WithColumns]. An empty field
// means the standard name, which is the field's name in lower case.
type Columns struct {
	Name, Code, Value, Min, Max, Step string
}

// NoColumn says, as Code or Min in [Columns], that the table has no such column.
const NoColumn = "-"
