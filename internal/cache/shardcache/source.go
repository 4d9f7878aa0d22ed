// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/paging"
	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/cache/wake"
)

// Request is one list or watch.
type Request struct {
	// Namespace, if set, is the one namespace whose path to ask.
	Namespace string
	// ShardSelector, if set, is for the ranges that this request reads. It is
	// not in Options, because the factory's tweak function puts it there.
	ShardSelector string
	Options       metav1.ListOptions
	// Lookup is set if a reader waits for it. Those have a rate limit of their own, so that they hold up no move.
	Lookup bool
}

// source makes the requests, and filters what comes back.
type source struct {
	cfg *Config
	// chooser is nil unless namespaces can be excluded.
	chooser *exclusion.Chooser
	limits  limits
	strikes [verbs]atomic.Int32
	dropped atomic.Int64
	// unpaged is set from when pages have proved too slow for the server's history until a read has ended.
	unpaged atomic.Bool
	// unfiltered is set while a directory is kept, which needs every name.
	unfiltered atomic.Bool
	// pages counts those that have arrived.
	pages atomic.Uint64
	// objectsPerPath is the constant, but for tests with few objects.
	objectsPerPath int
}

// newSource raises changed when requests are to be narrowed in another way.
func newSource(cfg *Config, changed wake.Signal) *source {
	s := &source{cfg: cfg, limits: limits{cfg: cfg, changed: changed, size: exclusion.MaxSize}, objectsPerPath: objectsPerPath}
	if cfg.Names != nil {
		s.chooser = exclusion.NewChooser(cfg.Names)
	}
	return s
}

// lookUp returns the objects in one namespace, or the one of that name. That is a
// list too: so the server applies the informer's label selector, and the role needs no further verb.
func (s *source) lookUp(ctx context.Context, in readers.Scope) (objs []runtime.Object, err error) {
	pager := paging.Pager{List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		if in.Name != "" {
			opts.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, in.Name).String()
		}
		return s.list(ctx, Request{Namespace: in.Namespace, Options: opts, Lookup: true})
	}}
	_, err = pager.Each(ctx, func(page runtime.Object) error {
		return meta.EachListItem(page, func(item runtime.Object) error {
			if m := item.(metav1.Object); m.GetNamespace() == in.Namespace && (in.Name == "" || m.GetName() == in.Name) {
				objs = append(objs, item)
			}
			return nil
		})
	})
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", s.cfg.Name, err)
	}
	return objs, nil
}

// list gets one page. One that arrives but cannot be decoded is read again item by item.
func (s *source) list(ctx context.Context, r Request) (runtime.Object, error) {
	page, err := s.cfg.List(ctx, r)
	if err == nil {
		s.pages.Add(1)
	}
	if !unreadable(err) || s.cfg.Lenient == nil {
		return page, err
	}
	return s.cfg.Lenient.page(ctx, r)
}

// unreadable reports whether a list was accepted, and failed in its body.
func unreadable(err error) bool {
	_, refused := errors.AsType[*apierrors.StatusError](err)
	_, undelivered := errors.AsType[*url.Error](err)
	return err != nil && !refused && !undelivered && !paging.TooLarge(err)
}

// version returns the version of a consistent list, in one namespace or in all.
// It sends no selector, which might be refused.
func (s *source) version(ctx context.Context, namespace string) (string, error) {
	page, err := s.list(ctx, Request{Namespace: namespace, Options: metav1.ListOptions{Limit: 1}})
	if err != nil {
		return "", fmt.Errorf("listing %s: %w", s.cfg.Name, err)
	}
	listMeta, err := meta.ListAccessor(page)
	if err != nil {
		return "", err
	}
	return listMeta.GetResourceVersion(), nil
}

var errRewound = errors.New("the server's resource version went backwards, as it does when etcd is restored")

// checkVersion fails if the server has not reached seen. A watch from there
// would get no error, and miss every event until the server has.
func (s *source) checkVersion(ctx context.Context, seen string) error {
	// One namespace is less for the server to walk.
	current, err := s.version(ctx, metav1.NamespaceDefault)
	if err == nil && older(current, seen) {
		return fmt.Errorf("watching %s: %w: from %s to %s", s.cfg.Name, errRewound, seen, current)
	}
	return err
}

var errConnectionLost = errors.New("the connection was lost before the server answered")

// ConnectionLost reports whether w is what client-go returns in place of an
// error, once it has run out of retries. A Config's Watch must not wrap that.
func ConnectionLost(w watch.Interface) bool {
	return reflect.TypeOf(w) == reflect.TypeOf(watch.NewEmptyWatch())
}

// watch opens a watch that the server is to end after length.
func (s *source) watch(ctx context.Context, r Request, length time.Duration, lenient bool) (watch.Interface, error) {
	r.Options.AllowWatchBookmarks = true
	r.Options.TimeoutSeconds = new(int64(length / time.Second))
	open := s.cfg.Watch
	if lenient && s.cfg.Lenient != nil {
		open = s.cfg.Lenient.Watch
	}
	w, err := open(ctx, r)
	if err == nil && ConnectionLost(w) {
		err = errConnectionLost
	}
	if err != nil {
		return nil, fmt.Errorf("watching %s: %w", s.cfg.Name, err)
	}
	return w, nil
}

// try lists and watches across the informer's whole scope, for next to no data.
func (s *source) try(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*watchPatience)
	defer cancel()
	version, err := s.version(ctx, "")
	if err != nil {
		return err
	}
	w, err := s.watch(ctx, Request{Options: metav1.ListOptions{ResourceVersion: version}}, shortWatch, false)
	if err == nil {
		w.Stop()
	}
	return err
}
