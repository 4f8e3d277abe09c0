package aws

import (
	"maps"
	"sync"
	"time"
)

// cacheLife bounds how long a change that someone else makes goes unseen.
const cacheLife = 15 * time.Minute

// A cache forgets everything at once, every cacheLife. The zero cache is empty.
type cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
	expires time.Time
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.expires) {
		c.entries = nil
	}
	value, ok := c.entries[key]
	return value, ok
}

func (c *cache[K, V]) put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries, c.expires = map[K]V{}, time.Now().Add(cacheLife)
	}
	c.entries[key] = value
}

func (c *cache[K, V]) forget(match func(K, V) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, match)
}
