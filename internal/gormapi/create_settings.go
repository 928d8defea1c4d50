package gormapi

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/seqplugin/seqplugin/internal/model"
	"github.com/seqplugin/seqplugin/internal/numbering"
	"github.com/seqplugin/seqplugin/internal/record"
)

// insertSettings changes the settings of a statement while GORM's insert runs, and
// puts the caller's back.
type insertSettings struct {
	db *gorm.DB

	// The caller's:
	schema         *schema.Schema
	selects, omits []string
	config         *gorm.Config
	dest           any

	// maps stands in for a slice of maps, to which GORM appends the lines that are returned.
	maps    []map[string]any
	records int
}

func settingsOf(db *gorm.DB) insertSettings {
	stmt := db.Statement
	return insertSettings{db: db, schema: stmt.Schema, selects: stmt.Selects, omits: stmt.Omits, config: db.Config, dest: stmt.Dest}
}

func (s *insertSettings) restore() {
	stmt := s.db.Statement
	stmt.Schema = s.schema
	stmt.Selects, stmt.Omits = s.selects, s.omits
	stmt.Dest = s.dest
	s.db.Config = s.config
}

// pinNow makes GORM use one instant for its own time stamps.
func (s *insertSettings) pinNow(now time.Time) {
	pinned := *s.db.Config
	pinned.NowFunc = func() time.Time { return now }
	s.db.Config = &pinned
}

// selectToo makes a Select store the tagged columns as well, and the inputs that
// their numbers depend on.
func (s *insertSettings) selectToo(fields []*model.Field, records []record.Record) {
	stmt := s.db.Statement
	if len(stmt.Selects) == 0 {
		return
	}
	stmt.Selects = slices.Clone(stmt.Selects)
	for _, f := range fields {
		stmt.Selects = append(stmt.Selects, f.Column.DBName)
		for _, input := range f.InputColumns() {
			// An input that no record sets is left to the column's default.
			if slices.ContainsFunc(records, func(r record.Record) bool { return r.IsSet(input) }) {
				stmt.Selects = append(stmt.Selects, input.DBName)
			}
		}
	}
}

// protectMaps keeps what GORM writes back into maps from replacing a number, or doubling a slice.
func (s *insertSettings) protectMaps(call *numbering.Call, fillsAll bool) error {
	stmt := s.db.Statement
	// GORM would send an entry for an unstored field as a column with no name.
	stmt.Omits = append(slices.Clip(stmt.Omits), "")

	single := stmt.ReflectValue.Kind() == reflect.Map
	_, callerReturns := stmt.Clauses["RETURNING"]
	privateSchema := call.Model.KeepingTagged
	switch {
	case single && !fillsAll:
		return nil
	case single:
	case call.Target.Dialect().Traits().Upsert.ReturnsInOrder && !callerReturns:
		s.records = len(call.Records)
		for _, r := range call.Records {
			s.maps = append(s.maps, r.Map())
		}
		stmt.Dest = &s.maps
	default: // the insert id gives the keys
		privateSchema = call.Model.KeepingAll
	}
	private, err := privateSchema()
	if err != nil {
		return err
	}
	stmt.Schema = private
	return nil
}

// takeReturnedMaps moves the lines that GORM appended into their records, unless one was skipped.
func (s *insertSettings) takeReturnedMaps() {
	if len(s.maps) == 2*s.records {
		for i, returned := range s.maps[s.records:] {
			maps.Copy(s.maps[i], returned)
		}
	}
}
