package gormfill

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/dialect"
	"github.com/seqplugin/seqplugin/internal/store"
)

// These stay under SQLite's limits on the depth of a condition and the terms of a UNION.
const (
	probesPerList  = 500
	probesPerUnion = 200
)

// finder reads the stored records that an upsert's records match.
type finder struct {
	target   target
	model    *model
	proposal *proposal
	columns  []*schema.Field

	ctx   context.Context
	conn  dialect.Conn
	table string // as conn knows it
}

// byNaturalKeys adds to found what the wanted records hit, by the first key that
// matches. With primaryDecides, a record that names its primary key is tried by no other.
func (f finder) byNaturalKeys(wanted map[int]bool, found map[int]record, lock dialect.Lock, primaryDecides bool) error {
	for _, key := range f.proposal.keys {
		if !key.hittable {
			continue
		}
		var probes []probe
		for _, p := range key.natural {
			if _, ok := found[p.record]; wanted[p.record] && !ok {
				probes = append(probes, p)
				wanted[p.record] = !primaryDecides || !key.Primary
			}
		}
		if err := f.find(key.Key, probes, lock, found); err != nil {
			return err
		}
	}
	return nil
}

// byFreshKeys returns the stored records that have a fresh key of a wanted one.
func (f finder) byFreshKeys(wanted func(record int) bool) (map[int]record, error) {
	found := map[int]record{}
	for _, key := range f.proposal.keys {
		probes := slices.DeleteFunc(slices.Clone(key.fresh), func(p probe) bool { _, ok := found[p.record]; return ok || !wanted(p.record) })
		if err := f.find(key.Key, probes, dialect.NoLock, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// outsidePartialKeys corrects found for the records that were inserted because a
// partial key does not cover them. By that key they match another record, or none.
func (f finder) outsidePartialKeys(cells []cell, found map[int]record) error {
	p := f.proposal
	for _, key := range p.keys {
		if key.Where == "" || !key.hittable || len(cells) == 0 {
			continue
		}
		own := dialect.Key{Columns: slices.Clone(key.Columns), NullsMatch: key.NullsMatch}
		for _, c := range cells {
			own.Columns = p.withColumnsOf(own.Columns, c.field)
		}
		at, byServer := p.positionsOf(own.Columns), make([]bool, len(own.Columns))
		var probes []probe
		for _, natural := range key.natural {
			i := natural.record // a number from a scope or a period may be another record's too
			settled := p.became(i, found) && slices.ContainsFunc(p.generated[i], func(c *cell) bool { return c.draw.Base == "" })
			if len(p.generated[i]) > 0 && !settled {
				if probe, _ := p.probe(i, at, byServer, key.NullsMatch); probe.values != nil {
					probes = append(probes, probe)
				}
			}
		}
		if err := f.find(own, probes, dialect.NoLock, found); err != nil {
			return err
		}
	}
	return nil
}

// note takes the one that record i became, if a key that has been dropped matches several.
func (f finder) note(found map[int]record, i int, matches []record) {
	if len(matches) > 1 {
		f.target.forget()
	}
	for _, stored := range matches {
		if found[i] = stored; f.proposal.became(i, found) {
			return
		}
	}
}

// fieldsOf returns the fields of those of the key's columns that the model has.
func (m *model) fieldsOf(key dialect.Key) (fields []*schema.Field) {
	for _, column := range key.Columns {
		if i := slices.IndexFunc(m.schema.DBNames, func(name string) bool { return strings.EqualFold(name, column) }); i >= 0 {
			fields = append(fields, m.schema.FieldsByDBName[m.schema.DBNames[i]])
		}
	}
	return fields
}

// identityOf is equal for stored records that are equal in these fields.
func identityOf(ctx context.Context, stored record, fields []*schema.Field) (identity string) {
	for _, field := range fields {
		v, _ := field.ValueOf(ctx, stored.fields)
		text, _ := sqlText(v)
		identity += text + "\x00"
	}
	return identity
}

func (f finder) find(key dialect.Key, probes []probe, lock dialect.Lock, found map[int]record) error {
	keyFields := f.model.fieldsOf(key)
	var err error
	for chunk := range slices.Chunk(probes, probesPerList) {
		if len(chunk) > 1 && len(keyFields) == len(key.Columns) && !key.NullsMatch {
			chunk, err = f.findEqual(key, keyFields, chunk, lock, found)
		}
		for rest := range slices.Chunk(chunk, probesPerUnion) {
			if err == nil {
				err = f.findEach(key, rest, lock, found)
			}
		}
		if err != nil {
			f.target.forget() // the key may have been dropped
			return fmt.Errorf("seqplugin: %s: checking an upsert against the stored records: %w; %s", f.model.fields[0].label, err, store.RunAgain)
		}
	}
	return nil
}

// findEqual reads with one condition, and gives each stored record to the probes
// that have exactly its values. It returns those that may have matched in some other way.
func (f finder) findEqual(key dialect.Key, keyFields []*schema.Field, probes []probe, lock dialect.Lock, found map[int]record) ([]probe, error) {
	columns := slices.Concat(f.columns, keyFields)
	stmt := f.target.newStatement()
	f.writeSelect(stmt, "", key, columns)
	if len(key.Columns) == 1 {
		stmt.WriteString(stmt.Quote(key.Columns[0]) + " IN (")
	} else {
		stmt.WriteString("(")
	}
	for i, p := range probes {
		switch {
		case len(key.Columns) == 1 && i > 0:
			stmt.WriteString(",")
			fallthrough
		case len(key.Columns) == 1:
			stmt.AddVar(stmt, p.values[0])
		case i > 0:
			stmt.WriteString(" OR ")
			fallthrough
		default:
			writeMatch(stmt, key, p)
		}
	}
	stmt.WriteString(")")
	byIdentity := make(map[string][]record, len(probes))
	err := f.each(stmt, []string{stmt.SQL.String()}, lock, func(rows *sql.Rows) error {
		stored, err := scanRecord(stmt, rows, f.model, columns)
		identity := identityOf(stmt.Context, stored, keyFields)
		byIdentity[identity] = append(byIdentity[identity], stored)
		return err
	})
	if err != nil || len(byIdentity) == 0 {
		return nil, err
	}
	var rest []probe
	for _, p := range probes {
		if matches, ok := byIdentity[p.identity]; ok {
			f.note(found, p.record, matches)
		} else {
			rest = append(rest, p)
		}
	}
	return rest, nil
}

// findEach makes each probe a look-up of its own, so that the server's collation
// and conversions decide what matches.
func (f finder) findEach(key dialect.Key, probes []probe, lock dialect.Lock, found map[int]record) error {
	stmt := f.target.newStatement()
	selects := make([]string, len(probes))
	for i, p := range probes {
		f.writeSelect(stmt, strconv.Itoa(i)+", ", key, f.columns)
		writeMatch(stmt, key, p)
		selects[i] = stmt.SQL.String()
		stmt.SQL.Reset()
	}
	matches := make([][]record, len(probes))
	return f.each(stmt, selects, lock, func(rows *sql.Rows) error {
		var i int
		stored, err := scanRecord(stmt, rows, f.model, f.columns, &i)
		matches[i] = append(matches[i], stored)
		f.note(found, probes[i].record, matches[i])
		return err
	})
}

// writeSelect ends where a condition on the key can follow.
func (f finder) writeSelect(stmt *gorm.Statement, first string, key dialect.Key, columns []*schema.Field) {
	stmt.WriteString("SELECT " + first)
	for i, column := range columns {
		if i > 0 {
			stmt.WriteString(", ")
		}
		stmt.WriteQuoted(column.DBName)
	}
	stmt.WriteString(" FROM " + f.table)
	if key.Name != "" {
		stmt.WriteString(dialect.UsingKey(f.target.sequences.Dialect(), key))
	}
	stmt.WriteString(" WHERE ")
	if key.Where != "" {
		stmt.WriteString("(" + key.Where + ") AND ")
	}
}

func writeMatch(stmt *gorm.Statement, key dialect.Key, p probe) {
	for i, column := range key.Columns {
		if i > 0 {
			stmt.WriteString(" AND ")
		}
		if p.values[i] == nil {
			stmt.WriteString(stmt.Quote(column) + " IS NULL")
			continue
		}
		stmt.WriteString(stmt.Quote(column) + " = ")
		stmt.AddVar(stmt, p.values[i])
	}
}

func (f finder) each(stmt *gorm.Statement, selects []string, lock dialect.Lock, scan func(*sql.Rows) error) error {
	query := f.target.sequences.Dialect().Select(dialect.Read{Selects: selects, Lock: lock})
	return dialect.Each(f.ctx, f.conn, query, stmt.Vars, scan)
}

// scanRecord scans the current line into before, and then into these columns of a
// new record. It goes by position, since a driver may rename the columns.
func scanRecord(stmt *gorm.Statement, rows *sql.Rows, m *model, columns []*schema.Field, before ...any) (record, error) {
	dest := slices.Grow(before, len(columns))
	for _, column := range columns {
		dest = append(dest, column.NewValuePool.Get())
	}
	stored := m.newRecord()
	err := rows.Scan(dest...)
	for i, scanned := range dest[len(before):] {
		if err == nil {
			err = columns[i].Set(stmt.Context, stored.fields, scanned)
		}
		columns[i].NewValuePool.Put(scanned)
	}
	return stored, err
}
