// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/hashrange"
)

const (
	minPage, maxPage = 500, 10_000

	pageTimeout = time.Minute
	// minWatchSeconds is the Reflector's: a watch lasts one to two times as long.
	minWatchSeconds = 300
)

// source makes the requests, and filters what comes back.
type source struct {
	cfg     *Config
	dropped atomic.Int64
}

// scope is how a request is narrowed. It is only an optimisation.
type scope struct {
	shard, fields string
}

// scope needs ranges that are not empty, since no selector means everything.
func (s *source) scope(ranges hashrange.Set) scope {
	if s.cfg.Home != "" && ranges.Equal(hashrange.Only(s.cfg.Home)) {
		// This also works in fallback, where it spares every new replica a full list.
		return scope{fields: "metadata.namespace=" + s.cfg.Home}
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
	opts := metav1.ListOptions{Limit: minPage, ShardSelector: sent.shard, FieldSelector: sent.fields}
	for total := 0; ; {
		list, err := s.page(ctx, opts)
		if err != nil {
			return "", fmt.Errorf("listing %s: %w", s.cfg.Name, err)
		}
		listMeta, err := meta.ListAccessor(list)
		if err != nil {
			return "", err
		}
		var kept []runtime.Object
		if err := meta.EachListItem(list, func(obj runtime.Object) error {
			m, err := meta.Accessor(obj)
			if err == nil && s.keep(s.cfg.Key.Hash(m), ranges, sent) {
				kept = append(kept, detach(obj))
			}
			return err
		}); err != nil {
			return "", err
		}
		deliver(kept)
		// The server walks all that is left for each page, so small pages make a
		// large read quadratic. A page stays small beside what has been kept.
		total += len(kept)
		opts.Limit = int64(min(max(total/8, minPage), maxPage))
		if opts.Continue = listMeta.GetContinue(); opts.Continue == "" {
			return listMeta.GetResourceVersion(), nil
		}
	}
}

func (s *source) page(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return s.cfg.List(ctx, opts)
}

// detach copies an item out of its list's array. A pointer into the array
// would keep every object of the page alive, those of other shards included.
func detach(item runtime.Object) runtime.Object {
	v := reflect.ValueOf(item).Elem()
	c := reflect.New(v.Type())
	c.Elem().Set(v)
	return c.Interface().(runtime.Object)
}

// stream is an open watch, and what it asked for.
type stream struct {
	watch.Interface
	ranges hashrange.Set
	sent   scope
	opened time.Time
}

func (s *source) watch(ctx context.Context, ranges hashrange.Set, version string) (*stream, error) {
	sent := s.scope(ranges)
	w, err := s.cfg.Watch(ctx, metav1.ListOptions{
		ResourceVersion:     version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(minWatchSeconds + rand.Int64N(minWatchSeconds)),
		ShardSelector:       sent.shard,
		FieldSelector:       sent.fields,
	})
	if err != nil {
		return nil, fmt.Errorf("watching %s: %w", s.cfg.Name, err)
	}
	return &stream{Interface: w, ranges: ranges, sent: sent, opened: time.Now()}, nil
}
