// Package bounded has a map for what is cheap to find out again.
package bounded

import "sync"

// Map holds at most Limit entries. When a further key arrives it starts afresh,
// which costs less than tracking which entries are in use. It is safe for
// concurrent use, and must not be copied after first use.
type Map[K comparable, V any] struct {
	Limit int // must be positive

	mu      sync.RWMutex
	entries map[K]V
}

// Get returns the value of key, and whether there is one.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	value, ok := m.entries[key]
	return value, ok
}

// Put sets the value of key. If the map is full and lacks key, all other entries go.
func (m *Map[K, V]) Put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(key, value)
}

// PutIfAbsent is Put for a key that has no value yet. It returns the value that key has afterwards.
func (m *Map[K, V]) PutIfAbsent(key K, value V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, present := m.entries[key]; !present {
		m.put(key, value)
	}
	return m.entries[key]
}

func (m *Map[K, V]) put(key K, value V) {
	_, replaces := m.entries[key]
	if m.entries == nil || !replaces && len(m.entries) >= m.Limit {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
}

// Delete removes key, if it is there.
func (m *Map[K, V]) Delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

// Clear removes every entry.
func (m *Map[K, V]) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries = nil
}
