// Package memo remembers answers of a cloud that seldom change, such as which
// zone holds a name.
package memo

import (
	"maps"
	"sync"
	"time"
)

// life bounds how long a change that someone else makes goes unseen.
const life = 15 * time.Minute

// A Map forgets everything at once, every 15 minutes. The zero Map is empty. It
// is safe for concurrent use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
	expires time.Time
}

// Get returns what is remembered under key.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Now().After(m.expires) {
		m.entries = nil
	}
	value, ok := m.entries[key]
	return value, ok
}

// Put remembers value.
func (m *Map[K, V]) Put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries, m.expires = map[K]V{}, time.Now().Add(life)
	}
	m.entries[key] = value
}

// Forget drops one entry.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

// ForgetFunc drops the entries whose value matches.
func (m *Map[K, V]) ForgetFunc(match func(V) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.entries, func(_ K, value V) bool { return match(value) })
}
