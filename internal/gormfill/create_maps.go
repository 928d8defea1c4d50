package gormfill

import (
	"maps"
	"reflect"
	"slices"
)

// prepareMaps keeps what GORM writes back from replacing a number, or doubling a slice.
func (c *creation) prepareMaps(fillsAll bool) (err error) {
	n, stmt := &c.numbering, c.db.Statement
	// GORM would send an entry for an unstored field as a column with no name.
	stmt.Omits = append(slices.Clip(stmt.Omits), "")
	_, returns := stmt.Clauses[returning]
	private := n.model.keepingTagged
	switch single := stmt.ReflectValue.Kind() == reflect.Map; {
	case single && !fillsAll:
		return nil
	case single:
	case n.target.sequences.Dialect().Traits().Upsert.ReturnsInOrder && !returns:
		for _, r := range n.records {
			c.maps = append(c.maps, r.entries)
		}
		stmt.Dest = &c.maps
	default: // the insert id gives the keys
		private = n.model.keepingAll
	}
	if stmt.Schema, err = private(); err != nil {
		stmt.Schema = n.model.schema
	}
	return err
}

// takeReturnedMaps moves the lines that GORM appended into their records, unless one was skipped.
func (c *creation) takeReturnedMaps() {
	count := len(c.numbering.records)
	if len(c.maps) == 2*count {
		for i, returned := range c.maps[count:] {
			maps.Copy(c.maps[i], returned)
		}
	}
	c.maps = c.maps[:min(count, len(c.maps))] // for another run
}
