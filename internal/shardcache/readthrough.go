// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/paging"
)

// ReadThrough lets a lister ask the API server for what the cache does not hold.
type ReadThrough struct {
	// List is like the Config's. It has a rate limit of its own, so that lookups hold up no move.
	List func(context.Context, Request) (runtime.Object, error)
	// Allowed is asked before each Get, on the caller's goroutine.
	Allowed func() bool
	// Incomplete is called before a List returns less than the namespace has.
	Incomplete func()
}

// readThroughTimeout includes the wait for the rate limit. A lister takes no context.
const readThroughTimeout = 10 * time.Second

// remote makes the requests of a ReadThrough. It keeps no answer.
type remote struct {
	cfg      *Config
	inFlight singleflight.Group
	warnings rate.Sometimes

	transform    atomic.Pointer[cache.TransformFunc]
	transforming sync.Mutex

	lookups, failedGets, failedLists atomic.Int64
}

// share returns transform in a form that lookups can use beside the informer,
// which never makes two calls at once.
func (r *remote) share(transform cache.TransformFunc) cache.TransformFunc {
	if transform == nil || r.cfg.ReadThrough == nil {
		return transform
	}
	return func(obj any) (any, error) {
		r.transforming.Lock()
		defer r.transforming.Unlock()
		return transform(obj)
	}
}

func (r *remote) get(name cache.ObjectName) (any, bool, error) {
	if name.Name == "" {
		return nil, false, nil
	}
	objs, err := r.read(name)
	if err != nil {
		r.failedGets.Add(1)
		return nil, false, fmt.Errorf("reading %s %q through to the API server: %w", r.cfg.Name, name, err)
	}
	if len(objs) == 0 {
		return nil, false, nil
	}
	return objs[0], true, nil
}

func (r *remote) list(namespace string) (objs []any, complete bool) {
	objs, err := r.read(cache.ObjectName{Namespace: namespace})
	if err != nil {
		r.failedLists.Add(1)
		r.cfg.ReadThrough.Incomplete()
		r.warnings.Do(func() {
			r.cfg.Log().Errorw("A List could not be read through to the API server, so its caller got an incomplete answer",
				"resource", r.cfg.Name, "namespace", namespace, zap.Error(err))
		})
	}
	return slices.Clone(objs), err == nil
}

// read returns the object of that name, or with no name all in the namespace. A
// Get is a list too: so the server applies the informer's label selector, and
// the role needs no further verb.
func (r *remote) read(name cache.ObjectName) ([]any, error) {
	// No object has such a name, and a client would refuse to ask.
	if len(content.IsPathSegmentName(name.Namespace))+len(content.IsPathSegmentName(name.Name)) > 0 {
		return nil, nil
	}
	r.lookups.Add(1)
	objs, err, _ := r.inFlight.Do(name.Namespace+"/"+name.Name, func() (any, error) { return r.request(name) })
	if apierrors.IsNotFound(err) {
		// That is said of the resource, and must not pass for the object's absence.
		return nil, errors.New(err.Error())
	}
	return objs.([]any), err
}

func (r *remote) request(name cache.ObjectName) (objs []any, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), readThroughTimeout)
	defer cancel()
	pager := paging.Pager{List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		if name.Name != "" {
			opts.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name.Name).String()
		}
		return r.cfg.ReadThrough.List(ctx, Request{Namespace: name.Namespace, Options: opts})
	}}
	_, err = pager.Each(ctx, func(page runtime.Object) (int, error) {
		return meta.LenList(page), meta.EachListItem(page, func(item runtime.Object) (err error) {
			if m := item.(metav1.Object); m.GetNamespace() != name.Namespace || name.Name != "" && m.GetName() != name.Name {
				return nil
			}
			var obj any = item
			if transform := r.transform.Load(); transform != nil && *transform != nil {
				obj, err = (*transform)(item)
			}
			objs = append(objs, obj)
			return err
		})
	})
	return objs, err
}
