package store

import (
	"cmp"
	"database/sql"
	"errors"
	"reflect"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// ConnOf returns the connection or transaction that db's statement runs on.
// It bypasses GORM's prepared statements: MySQL cannot prepare a savepoint.
func ConnOf(db *gorm.DB) Conn {
	switch pool := db.Statement.ConnPool.(type) {
	case *gorm.PreparedStmtTX:
		return pool.Tx
	case *gorm.PreparedStmtDB:
		return pool.ConnPool
	default:
		return pool
	}
}

// Model is the app's table that a GORM statement writes to. Its queries run on
// that statement's own connection, so they never reach a replica.
type Model struct {
	DB     *gorm.DB
	SQLite bool
}

// Table returns the quoted name of the table.
func (m Model) Table() string {
	stmt := m.DB.Statement
	if insert, ok := stmt.Clauses["INSERT"].Expression.(clause.Insert); ok && insert.Table.Name != "" {
		return stmt.Quote(insert.Table)
	}
	if stmt.TableExpr != nil {
		return stmt.TableExpr.SQL
	}
	return stmt.Quote(stmt.Table)
}

// Stored holds the values of some fields in a stored row, each of its field's
// type. NULL is the zero value.
type Stored []reflect.Value

// scanStored scans the current row into before and then fields.
func scanStored(rows *sql.Rows, fields []*schema.Field, before ...any) (Stored, error) {
	stored := make(Stored, len(fields))
	dest := before
	for i, f := range fields {
		stored[i] = reflect.New(reflect.PointerTo(f.FieldType))
		dest = append(dest, stored[i].Interface())
	}
	if err := rows.Scan(dest...); err != nil {
		return nil, err
	}
	for i, f := range fields {
		if stored[i] = stored[i].Elem().Elem(); !stored[i].IsValid() {
			stored[i] = reflect.Zero(f.FieldType)
		}
	}
	return stored, nil
}

func columnsOf(fields []*schema.Field) []clause.Column {
	columns := make([]clause.Column, len(fields))
	for i, f := range fields {
		columns[i] = clause.Column{Name: f.DBName}
	}
	return columns
}

// Lock locks the row with that key and reads fields from it. It honours the
// statement's conditions and scopes, and returns the table that those led to.
func (m Model) Lock(key clause.Expression, fields []*schema.Field) (stored Stored, table string, err error) {
	query := m.DB.Session(&gorm.Session{}).Where(key).
		Clauses(clause.Select{Columns: columnsOf(fields)}, clause.Locking{Strength: clause.LockingStrengthUpdate})
	rows, err := query.Rows()
	if err != nil {
		return nil, "", err
	}
	defer rows.Close()
	if !rows.Next() {
		return nil, "", cmp.Or(rows.Err(), gorm.ErrRecordNotFound)
	}
	stored, err = scanStored(rows, fields)
	return stored, Model{DB: query}.Table(), err
}

// Update writes values, by column, to the row with that key. It goes by the
// table alone, so a field that is closed to GORM's updates is written too.
func (m Model) Update(table string, key clause.Expression, values map[string]any) error {
	return m.DB.Session(&gorm.Session{NewDB: true}).Table("?", clause.Expr{SQL: table}).Where(key).UpdateColumns(values).Error
}

// Survey is what a column of the app holds.
type Survey struct {
	Used     bool  // some row has a value
	Largest  int64 // of an integer column
	Capacity int64 // the most that an integer column holds; 0 if unknown
}

// Survey looks at a field's column on the primary, soft-deleted rows included.
// A table or column that does not exist yet holds nothing.
func (m Model) Survey(field *schema.Field, integer bool) (Survey, error) {
	column := clause.Column{Name: field.DBName}
	// The setting is what dbresolver.Write stores, without linking that module.
	query := m.DB.Set("gorm:db_resolver:write", struct{}{}).Unscoped().Clauses(clause.Select{Columns: []clause.Column{column}}).Limit(1)
	if integer {
		query = query.Where("? > 0", column).Order(clause.OrderByColumn{Column: column, Desc: true})
	} else {
		query = query.Where("? <> ''", column)
	}
	rows, err := query.Rows()
	if isMissingTable(err) || isMissingColumn(err) {
		return Survey{}, nil
	}
	if err != nil {
		return Survey{}, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return Survey{}, err
	}
	s := Survey{Capacity: capacity(types[0], m.SQLite), Used: rows.Next()}
	if s.Used && integer {
		err = rows.Scan(&s.Largest)
	}
	return s, errors.Join(err, rows.Err())
}
