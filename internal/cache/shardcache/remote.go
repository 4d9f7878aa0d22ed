// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/cache/readers"
)

// remote answers the lookups of a type that is read through. It keeps no answer.
type remote struct {
	cfg         *Config
	source      *source
	transformer *transformer
	stopped     <-chan struct{}
	failures    *failures
	inFlight    singleflight.Group
	warnings    rate.Sometimes
	lookups     atomic.Int64
}

func (r *remote) get(name types.NamespacedName) (any, bool, error) {
	if name.Name == "" {
		return nil, false, nil
	}
	// This includes the wait for the rate limit.
	ctx, cancel := context.WithTimeout(context.Background(), getPatience)
	defer cancel()
	scope := readers.Scope{Namespace: name.Namespace, Name: name.Name}
	objs, err := r.read(ctx, scope)
	if err != nil {
		r.failures.gets.Add(1)
		return nil, false, fmt.Errorf("reading %s %q through to the API server: %w", r.cfg.Name, scope, err)
	}
	if len(objs) == 0 {
		return nil, false, nil
	}
	return objs[0], true, nil
}

// list asks until it has the answer, since a lister's List has no way to fail.
func (r *remote) list(scope readers.Scope) []any {
	for delay := backoff.DelayFunc(); ; {
		objs, err := r.read(context.Background(), scope)
		if err == nil {
			return slices.Clone(objs)
		}
		r.failures.lists.Add(1)
		r.warnings.Do(func() {
			r.cfg.Log.Warn("A List could not be read through to the API server; its caller waits", "resource", r.cfg.Name, "namespace", scope.Namespace, "error", err)
		})
		select {
		case <-time.After(delay()):
		case <-r.stopped:
			r.cfg.Readers.Current().Abandon(fmt.Errorf("%w: %w", errStopped, err))
		}
	}
}

func (r *remote) read(ctx context.Context, scope readers.Scope) ([]any, error) {
	r.lookups.Add(1)
	objs, err, _ := r.inFlight.Do(scope.Key().String(), func() (any, error) { return r.request(ctx, scope) })
	if err != nil {
		// NotFound is said of the resource, and must not pass for the object's absence.
		return nil, errors.New(err.Error())
	}
	return objs.([]any), nil
}

func (r *remote) request(ctx context.Context, scope readers.Scope) ([]any, error) {
	items, err := r.source.lookUp(ctx, scope)
	if err != nil {
		return nil, err
	}
	objs := make([]any, len(items))
	for i, item := range items {
		if p, undecodable := item.(*placeholder); undecodable {
			return nil, fmt.Errorf("%q exists, but cannot be decoded: %w", p.Name, p.err)
		}
		if objs[i], _, err = r.transformer.apply(item); err != nil {
			return nil, err
		}
	}
	return objs, nil
}
