package upsert

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/record"
	"github.com/seqplugin/seqplugin/internal/runner"
)

// These stay under SQLite's limits on the depth of a condition and the terms of a UNION.
const (
	tuplesPerList  = 500
	tuplesPerUnion = 200
)

// MariaDB turns a longer list into a join, which may scan the whole key, and lock it.
const valuesPerList = 999

// find adds to found the stored records that have these values in the key.
func (f finder) find(key dialect.Key, tuples []tuple, found matches) error {
	for chunk := range slices.Chunk(tuples, f.tuplesPerQuery(key)) {
		if err := f.findChunk(key, chunk, found); err != nil {
			f.target.Forget() // the key may have been dropped
			label := f.model.Fields[0].Label
			return fmt.Errorf("seqplugin: %s: checking an upsert against the stored records: %w; %s", label, err, runner.RunAgain)
		}
	}
	return nil
}

func (f finder) tuplesPerQuery(key dialect.Key) int {
	if f.traits.Seek != dialect.SeekByList {
		return tuplesPerList
	}
	return min(tuplesPerList, valuesPerList/len(key.Columns))
}

func (f finder) findChunk(key dialect.Key, tuples []tuple, found matches) (err error) {
	keyFields := fieldsOf(f.model.Schema, key)
	canCompare := len(keyFields) == len(key.Columns) && !key.NullsMatch
	if canCompare && len(tuples) > 1 {
		tuples, err = f.findEqual(key, keyFields, tuples, found)
		if err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(tuples, tuplesPerUnion) {
		if err := f.findEach(key, chunk, found); err != nil {
			return err
		}
	}
	return nil
}

// findEqual reads with one condition, and gives each stored record to the tuples
// that have exactly its values. It returns those that may have matched in some other way.
func (f finder) findEqual(key dialect.Key, keyFields []*schema.Field, tuples []tuple, found matches) (rest []tuple, err error) {
	columns := slices.Concat(f.columns, keyFields)
	stmt := f.target.NewStatement()
	f.writeSelect(stmt, "", key, columns)
	f.writeMatchAny(stmt, key, tuples)
	if f.lock == dialect.Exclusive && f.traits.LocksAsSorted {
		writeBatchOrder(stmt, key, tuples)
	}
	byIdentity := make(map[string][]record.Record, len(tuples))
	err = f.query([]string{stmt.SQL.String()}, stmt.Vars, func(rows *sql.Rows) error {
		stored, err := record.Scan(stmt.Context, rows, f.model.Schema, columns)
		identity := stored.Identity(stmt.Context, keyFields)
		byIdentity[identity] = append(byIdentity[identity], stored)
		return err
	})
	if err != nil || len(byIdentity) == 0 {
		return nil, err
	}
	for _, t := range tuples {
		if candidates, ok := byIdentity[t.identity]; ok {
			f.choose(found, t.record, candidates)
		} else {
			rest = append(rest, t)
		}
	}
	return rest, nil
}

// findEach makes each tuple a look-up of its own, so that the server's collation
// and conversions decide what matches.
func (f finder) findEach(key dialect.Key, tuples []tuple, found matches) error {
	stmt := f.target.NewStatement()
	selects := make([]string, len(tuples))
	for i, t := range tuples {
		f.writeSelect(stmt, strconv.Itoa(i)+", ", key, f.columns)
		writeMatch(stmt, key.Columns, t.values)
		selects[i] = stmt.SQL.String()
		stmt.SQL.Reset()
	}
	candidates := make([][]record.Record, len(tuples))
	return f.query(selects, stmt.Vars, func(rows *sql.Rows) error {
		var i int
		stored, err := record.Scan(stmt.Context, rows, f.model.Schema, f.columns, &i)
		candidates[i] = append(candidates[i], stored)
		f.choose(found, tuples[i].record, candidates[i])
		return err
	})
}

// choose takes the one that record i became, if a key that has been dropped matches several.
func (f finder) choose(found matches, i int, candidates []record.Record) {
	if len(candidates) > 1 {
		f.target.Forget()
	}
	for _, stored := range candidates {
		found[i] = stored
		if f.proposal.became(i, found) {
			return
		}
	}
}

func (f finder) query(selects []string, args []any, scan func(*sql.Rows) error) error {
	query := f.target.Dialect().Select(dialect.Read{Selects: selects, Lock: f.lock})
	return dialect.Each(f.ctx, f.conn, query, args, scan)
}

// writeSelect ends where a condition on the key can follow.
func (f finder) writeSelect(stmt *gorm.Statement, first string, key dialect.Key, columns []*schema.Field) {
	stmt.WriteString("SELECT " + first)
	writeEach(stmt, columns, ", ", func(column *schema.Field) { stmt.WriteQuoted(column.DBName) })
	stmt.WriteString(" FROM " + f.table)
	if key.Name != "" {
		stmt.WriteString(dialect.UsingKey(f.target.Dialect(), key))
	}
	stmt.WriteString(" WHERE ")
	if key.Where != "" {
		stmt.WriteString("(" + key.Where + ") AND ")
	}
}
