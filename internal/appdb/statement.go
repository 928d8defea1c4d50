package appdb

import (
	"fmt"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// Usable returns why the named call cannot work through db.
func Usable(db *gorm.DB, call string) error {
	if db == nil || db.Statement == nil {
		return fmt.Errorf("seqplugin: %s got nil: %w; pass an open *gorm.DB", call, gorm.ErrInvalidData)
	}
	return db.Error
}

// onPrimary does what dbresolver.Write does, without linking that module.
func onPrimary(db *gorm.DB) *gorm.DB {
	return db.Session(&gorm.Session{}).Set("gorm:db_resolver:write", struct{}{})
}

// Last returns a scope that runs the given ones after all of the caller's. GORM puts off
// a scope that another one adds until the next round, so this one waits for many rounds.
func Last(scopes ...func(*gorm.DB) *gorm.DB) func(*gorm.DB) *gorm.DB {
	const deepestNesting = 16
	for range deepestNesting {
		inner := scopes
		scopes = []func(*gorm.DB) *gorm.DB{func(db *gorm.DB) *gorm.DB { return db.Scopes(inner...) }}
	}
	return scopes[0]
}

// KeepOnlyConditions drops all that a caller's chain says about columns, order and locks.
func KeepOnlyConditions(stmt *gorm.Statement) {
	stmt.Selects, stmt.Omits, stmt.Distinct = nil, nil, false
	for _, name := range []string{"SELECT", "ORDER BY", "LIMIT", "FOR"} {
		delete(stmt.Clauses, name)
	}
}

// Narrow makes the conditions hold for the whole of the caller's WHERE, which may have an OR.
func Narrow(stmt *gorm.Statement, conditions ...clause.Expression) {
	where := stmt.Clauses["WHERE"]
	if theirs, ok := where.Expression.(clause.Where); ok && len(theirs.Exprs) > 0 {
		conditions = append(conditions, Parenthesized(theirs))
	}
	where.Name = "WHERE"
	where.Expression = clause.Where{Exprs: conditions}
	stmt.Clauses["WHERE"] = where
}

// Parenthesized returns a WHERE clause as one condition.
func Parenthesized(where clause.Where) clause.Expression {
	return clause.Expr{SQL: "(?)", Vars: []any{withoutKeyword{where}}}
}

// withoutKeyword hides that it is a clause, whose name GORM would write first.
type withoutKeyword struct{ where clause.Where }

func (w withoutKeyword) Build(builder clause.Builder) { w.where.Build(builder) }
