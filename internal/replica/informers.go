// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/knshard/knshard/internal/cache/readers"
)

// Informers are the sharded informers that were made, and have not stopped.
type Informers struct {
	mu sync.RWMutex
	// No element of all is ever overwritten, so a reader needs no copy.
	all []*Informer
}

// All returns a slice that the caller must not change.
func (l *Informers) All() []*Informer {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.all
}

func (l *Informers) add(i *Informer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, i)
}

func (l *Informers) remove(stopped *Informer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = slices.DeleteFunc(slices.Clone(l.all), func(i *Informer) bool { return i == stopped })
}

// running leaves out those that have not synced, and those whose resources are not served.
func (l *Informers) running() []*Informer {
	return slices.DeleteFunc(slices.Clone(l.All()), func(i *Informer) bool { return !i.Status().Active })
}

// Of returns those of obj's type.
func (l *Informers) Of(obj runtime.Object) (found []*Informer) {
	t := TypeOf(obj)
	for _, i := range l.All() {
		if i.typ == t {
			found = append(found, i)
		}
	}
	return found
}

// FollowKind has those of a kind deliver later changes in scope, for the calling reconcile.
func (l *Informers) FollowKind(kind schema.GroupKind, scope readers.Scope) {
	for _, i := range l.All() {
		if i.Source.Resource.Group == kind.Group && i.Source.Kind == kind.Kind {
			i.Follow(scope)
		}
	}
}

// try returns once each has shown that it can list and watch,
// or ctx is done. With no rows they have read little or nothing, so having
// synced does not show that.
func (l *Informers) try(ctx context.Context, log *slog.Logger) {
	var trials wait.Group
	defer trials.Wait()
	for _, i := range l.running() {
		trials.Start(func() {
			backoff := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Cap: 30 * time.Second, Steps: math.MaxInt32}
			_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
				err := i.Try(ctx)
				if err != nil && ctx.Err() == nil {
					log.Error("An informer cannot list and watch, so this replica does not join and is not ready; retrying", "error", err)
				}
				return err == nil, nil
			})
		})
	}
}
