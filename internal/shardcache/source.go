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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/paging"
)

const (
	// maxPage bounds the objects of other shards that a read holds at one time.
	maxPage = 10_000
	// noObject is a field selector for requests that are made for their metadata alone.
	noObject = "metadata.name=knshard-probe"
)

// Request is one list or watch.
type Request struct {
	// Namespace, if set, is the one namespace whose path to ask.
	Namespace string
	// ShardSelector, if set, is for the ranges that this request reads. It is
	// not in Options, because the factory's tweak function puts it there.
	ShardSelector string
	Options       metav1.ListOptions
}

// source makes the requests, and filters what comes back.
type source struct {
	cfg     *Config
	dropped atomic.Int64
	// unpaged is set from when a continue token expires until a read has ended.
	unpaged atomic.Bool
}

// scope is how a request is narrowed. It is only an optimisation.
type scope struct {
	shard, namespace string
}

func (s scope) request(opts metav1.ListOptions) Request {
	// Without the namespace's own path, a server can lose every page but the
	// first. The field selector is for a factory that is tied to another namespace.
	if s.namespace != "" {
		opts.FieldSelector = "metadata.namespace=" + s.namespace
	}
	return Request{Namespace: s.namespace, ShardSelector: s.shard, Options: opts}
}

// scope needs ranges that are not empty, since no selector means everything.
func (s *source) scope(ranges hashrange.Set) scope {
	if s.cfg.Home != "" && ranges.Equal(hashrange.Only(s.cfg.Home)) {
		// This also works in fallback, where it spares every new replica a full list.
		return scope{namespace: s.cfg.Home}
	}
	if filters, _ := s.filters(); !filters || ranges.Equal(hashrange.All()) {
		return scope{}
	}
	selector := hashrange.Selector{Key: s.cfg.Key, Ranges: ranges}.String()
	if len(selector) > hashrange.MaxSelectorLength {
		return scope{}
	}
	return scope{shard: selector}
}

func (s *source) filters() (bool, <-chan struct{}) {
	if s.cfg.Support == nil {
		return false, nil
	}
	return s.cfg.Support.Filters()
}

func (s *source) doubt() {
	if s.cfg.Support != nil {
		s.cfg.Support.Doubt()
	}
}

// keep is the client-side filter for a request that asked for ranges.
func (s *source) keep(hash uint64, ranges hashrange.Set, sent scope) bool {
	if ranges.Has(hash) {
		return true
	}
	s.dropped.Add(1)
	if sent.shard != "" {
		s.doubt()
	}
	return false
}

// read lists ranges consistently, and returns the list's version. It holds one
// page of unwanted objects at a time.
func (s *source) read(ctx context.Context, ranges hashrange.Set, deliver func([]runtime.Object)) (string, error) {
	sent := s.scope(ranges)
	pager := paging.Pager{MaxPage: maxPage, Unpaged: s.unpaged.Load(), List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return s.list(ctx, sent.request(opts))
	}}
	version, err := pager.Each(ctx, func(page runtime.Object) (int, error) {
		var kept []runtime.Object
		// A pointer into the page's array would keep every item alive, those of other shards included.
		err := meta.EachListItemWithAlloc(page, func(obj runtime.Object) error {
			m, err := meta.Accessor(obj)
			if err == nil && s.keep(s.cfg.Key.Hash(m), ranges, sent) {
				kept = append(kept, obj)
			}
			return err
		})
		deliver(kept)
		return len(kept), err
	})
	// Pages that take longer than the server keeps history would never end, so
	// the next read is one request, as with client-go's pager.
	if err == nil || apierrors.IsResourceExpired(err) {
		s.unpaged.Store(err != nil)
	}
	if err != nil {
		return "", fmt.Errorf("listing %s: %w", s.cfg.Name, err)
	}
	return version, nil
}

// list gets one page. One that arrives but cannot be decoded is read again item by item.
func (s *source) list(ctx context.Context, r Request) (runtime.Object, error) {
	page, err := s.cfg.List(ctx, r)
	_, refused := errors.AsType[*apierrors.StatusError](err)
	_, undelivered := errors.AsType[*url.Error](err)
	if err == nil || refused || undelivered || s.cfg.Lenient == nil {
		return page, err
	}
	return s.cfg.Lenient.page(ctx, r)
}

// version returns the version of a consistent list.
func (s *source) version(ctx context.Context, r Request) (string, error) {
	page, err := s.list(ctx, r)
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
	// With one name in one namespace, the server looks up a single key.
	current, err := s.version(ctx, Request{Namespace: metav1.NamespaceDefault, Options: metav1.ListOptions{FieldSelector: noObject}})
	if err == nil && older(current, seen) {
		return fmt.Errorf("watching %s: %w: from %s to %s", s.cfg.Name, errRewound, seen, current)
	}
	return err
}

var errConnectionLost = errors.New("the connection was lost before the server answered")

// watch opens a watch that the server is to end after length.
func (s *source) watch(ctx context.Context, r Request, length time.Duration, lenient bool) (watch.Interface, error) {
	r.Options.AllowWatchBookmarks, r.Options.TimeoutSeconds = true, new(int64(length/time.Second))
	open := s.cfg.Watch
	if lenient && s.cfg.Lenient != nil {
		open = s.cfg.Lenient.Watch
	}
	w, err := open(ctx, r)
	// client-go returns this in place of an error, once it has run out of retries.
	if err == nil && reflect.TypeOf(w) == reflect.TypeOf(watch.NewEmptyWatch()) {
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
	version, err := s.version(ctx, Request{Options: metav1.ListOptions{Limit: 1}})
	if err != nil {
		return err
	}
	w, err := s.watch(ctx, Request{Options: metav1.ListOptions{FieldSelector: noObject, ResourceVersion: version}}, shortWatch, false)
	if err == nil {
		w.Stop()
	}
	return err
}
