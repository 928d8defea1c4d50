package store

import (
	"sync"
	"unique"
)

const maxRowsSeen = 100_000

// settings is a row without its name and value, which many rows share. It is
// zero if they are not known.
type settings = unique.Handle[storedRow]

// rowSet remembers rows, and starts afresh when it is full.
type rowSet struct {
	mu    sync.Mutex
	names map[string]settings
}

func (r *rowSet) without(ids []ID) (unknown []ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if _, ok := r.names[id.Name]; !ok {
			unknown = append(unknown, id)
		}
	}
	return unknown
}

func (r *rowSet) add(ids []ID) {
	for _, id := range ids {
		r.put(id.Name, settings{})
	}
}

func (r *rowSet) remember(row storedRow) {
	name := row.Name
	row.Name, row.Value = "", 0
	r.put(name, unique.Make(row))
}

func (r *rowSet) put(name string, s settings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names == nil || len(r.names) >= maxRowsSeen {
		r.names = map[string]settings{}
	}
	r.names[name] = s
}

// recall returns the row as it was remembered, without its value.
func (r *rowSet) recall(name string) (row storedRow, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.names[name]; s != (settings{}) {
		row, known = s.Value(), true
	}
	row.Name = name
	return row, known
}

func (r *rowSet) forget(names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		delete(r.names, name)
	}
}

func (r *rowSet) forgetAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names = nil
}
