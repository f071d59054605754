package canonicalize

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

var errAbandoned = errors.New("canonicalize follows this redirect, and does not need its body")

// An abandonable is a context that ends with its parent, or when its answer is abandoned. It is
// context.WithCancelCause, put off until a handler waits for the end, which most never do.
type abandonable struct {
	context.Context // the parent

	once     sync.Once
	hasChild atomic.Bool
	child    context.Context
	cancel   context.CancelCauseFunc
}

func (c *abandonable) cancelable() context.Context {
	c.once.Do(func() {
		c.child, c.cancel = context.WithCancelCause(c.Context)
		c.hasChild.Store(true)
	})
	return c.child
}

func (c *abandonable) Done() <-chan struct{} { return c.cancelable().Done() }

func (c *abandonable) Err() error { return c.cancelable().Err() }

// Value lets package context find the child, or each context below this one would need a goroutine.
func (c *abandonable) Value(key any) any {
	if c.hasChild.Load() {
		return c.child.Value(key)
	}
	return c.Context.Value(key)
}

func (c *abandonable) abandon() {
	c.cancelable()
	c.cancel(errAbandoned)
}

func (c *abandonable) isAbandoned() bool {
	return errors.Is(context.Cause(c.cancelable()), errAbandoned)
}
