package tag

import "sync"

// cacheSize bounds a cache's entries, and MaxFormat or MaxValue the size of each.
const cacheSize = 1024

// cache remembers what was worked out from records' text. Its zero value is ready
// for concurrent use. A miss costs little beside an insert, so a full cache simply
// starts again.
type cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]V
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	value, ok := c.entries[key]
	return value, ok
}

func (c *cache[K, V]) put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= cacheSize {
		c.entries = map[K]V{}
	}
	c.entries[key] = value
}
