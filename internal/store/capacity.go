package store

import (
	"database/sql"
	"math"
	"strings"

	"github.com/seqplugin/seqplugin/internal/format"
)

var integerBits = map[string]int{"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "INTEGER": 32, "BIGINT": 64}

// capacity returns the most that a column holds, or 0 if it is not for
// integers. Outside strict mode MySQL clamps a larger value without an error.
func capacity(column *sql.ColumnType, sqlite bool) int64 {
	if sqlite {
		return math.MaxInt64
	}
	name, unsigned := strings.CutPrefix(column.DatabaseTypeName(), "UNSIGNED ")
	if precision, scale, _ := column.DecimalSize(); name == "DECIMAL" && scale == 0 {
		return format.Nines(int(precision))
	}
	return MaxOfType(name, unsigned)
}

// MaxOfType returns the most that a MySQL integer type holds, or 0 for any other type.
func MaxOfType(name string, unsigned bool) int64 {
	if bits, ok := integerBits[strings.ToUpper(name)]; ok {
		return MaxInteger(bits, unsigned)
	}
	return 0
}

// MaxInteger returns the largest int64 that an integer of that width holds.
func MaxInteger(bits int, unsigned bool) int64 {
	if unsigned {
		bits++
	}
	return math.MaxInt64 >> (64 - min(bits, 64))
}
