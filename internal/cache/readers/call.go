// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package readers

import "context"

// Call is a read whose caller has brought a context, and can be given an error. A nil Call is any other read.
type Call struct {
	ctx context.Context
	err error
}

type readerKey struct{}

// Of is Current, but also knows a goroutine that is older than a run, and has been handed its context.
func (g *Registry) Of(ctx context.Context) *Reader {
	current := g.Current()
	if r, ok := ctx.Value(readerKey{}).(*Reader); ok && current.Role == Background {
		if running, _ := g.running.all.Load(r.label); running == r {
			return r
		}
	}
	return current
}

// Call runs read as the Reader of ctx. A lookup that waits then gives up with
// ctx, and a List that cannot be answered makes Call fail, whatever read returns.
func (g *Registry) Call(ctx context.Context, read func() error) (err error) {
	r, c := g.Of(ctx), &Call{ctx: ctx}
	labelled(ctx, r.Role, func(_ context.Context, l label) {
		g.running.all.Store(l, r)
		defer g.running.all.Delete(l)
		g.calls.Store(l, c)
		defer g.calls.Delete(l)
		err = read()
	})
	if c.err != nil {
		return c.err
	}
	return err
}

// CurrentCall returns that of the calling goroutine.
func (g *Registry) CurrentCall() *Call {
	found, _ := g.calls.Load(currentLabel())
	c, _ := found.(*Call)
	return c
}

// Context returns the caller's.
func (c *Call) Context() context.Context {
	if c == nil {
		return context.Background()
	}
	return c.ctx
}

// Fail reports whether the caller will be told of err.
func (c *Call) Fail(err error) bool {
	if c != nil {
		c.err = err
	}
	return c != nil
}
