// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/knshard/knshard/internal/shardcache"
)

// This file is about lookups outside the replica's share.

// outside is shardcache.Config's Outside.
func (p *Process) outside(resource, lookup string) bool {
	if p.Engine.Straggling() {
		return false
	}
	if p.strict {
		p.Must(fmt.Errorf("sharding.WithStrictReads is set, and %s read %s outside this replica's share (%s): %s",
			describe(caller()), resource, lookup, shardcache.Remedies))
	}
	if p.firstTime("outside " + resource) {
		p.Log().Errorw("A lister was read outside this replica's share, where a Get fails and a List is empty. To mend it, "+shardcache.Remedies+
			". Further reads of this resource are only counted", "resource", resource, "lookup", lookup, "reader", describe(caller()))
	}
	return true
}

// caller returns the frame that called a lister.
func caller() goruntime.Frame {
	var counters [32]uintptr
	frames := goruntime.CallersFrames(counters[:goruntime.Callers(1, counters[:])])
	for {
		frame, more := frames.Next()
		if name := frame.Function; !more || !strings.HasPrefix(name, "github.com/knshard/knshard/internal/") &&
			!strings.HasPrefix(name, "k8s.io/client-go/") && !strings.Contains(name, "/listers/") {
			return frame
		}
	}
}

func describe(frame goruntime.Frame) string {
	return fmt.Sprintf("%s (%s:%d)", frame.Function, frame.File, frame.Line)
}

// newReadThrough returns nil for a type that was not named.
func (p *Process) newReadThrough(s Source) *shardcache.ReadThrough {
	if !p.readThrough.Has(s.Object) {
		return nil
	}
	return &shardcache.ReadThrough{
		List: func(ctx context.Context, r shardcache.Request) (runtime.Object, error) {
			return s.LookupClient(s.namespace(r)).List(ctx, s.options(r))
		},
		// In fixed mode a controller need not be wrapped. All that then keeps it from
		// another shard's key is that its generated code cannot get the key's object.
		Allowed: func() bool {
			return p.Mode.Leased || !strings.HasSuffix(caller().Function, ".(*reconcilerImpl).Reconcile")
		},
		Incomplete: func() { p.incompleteLists.Add(1) },
	}
}

var errIncompleteList = errors.New("a List could not be read through to the API server meanwhile, so this reconcile may have missed objects")

// RetryIfIncomplete runs a reconcile, and fails it if any List was incomplete
// during it. A lister cannot return that error, and nothing tells whose List it was.
func (p *Process) RetryIfIncomplete(reconcile func() error) error {
	before := p.incompleteLists.Load()
	err := reconcile()
	switch {
	case p.incompleteLists.Load() == before:
		return err
	case err == nil:
		return errIncompleteList
	default:
		// Unwrapped, a permanent error or a late requeue would stand in the way of the retry.
		return fmt.Errorf("%w; it ended with: %s", errIncompleteList, err.Error())
	}
}
