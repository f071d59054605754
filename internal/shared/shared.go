// Package shared lets the sites of a config use one copy of what they have in common.
package shared

import (
	"runtime"
	"sync"
	"weak"
)

// A Cache holds immutable values for as long as something else uses them, so nothing
// stays behind when a config is gone. The zero Cache is ready for use.
type Cache[K comparable, V any] struct {
	mutex  sync.Mutex
	values map[K]weak.Pointer[V]
}

// Get returns the value for a key, and builds it if there is none. The key must not point to the value.
func (c *Cache[K, V]) Get(key K, build func() *V) *V {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if value := c.values[key].Value(); value != nil {
		return value
	}
	value := build()
	if c.values == nil {
		c.values = map[K]weak.Pointer[V]{}
	}
	c.values[key] = weak.Make(value)
	runtime.AddCleanup(value, c.forget, key)
	return value
}

func (c *Cache[K, V]) forget(key K) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.values[key].Value() == nil { // or it has been built again
		delete(c.values, key)
	}
	if len(c.values) == 0 {
		c.values = nil // a map keeps the room that it once needed
	}
}

// Len returns the number of keys, with those of values that have only just been collected.
func (c *Cache[K, V]) Len() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.values)
}
