package store

import "sync"

const maxRowsSeen = 100_000

// rowSet remembers rows, and starts afresh when it is full.
type rowSet struct {
	mu    sync.Mutex
	names map[string]bool
}

func (r *rowSet) without(ids []ID) (unknown []ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if !r.names[id.Name] {
			unknown = append(unknown, id)
		}
	}
	return unknown
}

func (r *rowSet) add(ids []ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names == nil || len(r.names) >= maxRowsSeen {
		r.names = map[string]bool{}
	}
	for _, id := range ids {
		r.names[id.Name] = true
	}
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
