// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// scope is how one request is narrowed. It is only an optimisation.
type scope struct {
	method
	// excluded has the namespaces, if the method is to exclude some.
	excluded exclusion.Selection
}

// method is the part of a scope that follows from its ranges and the server.
// At most one field is set.
type method struct {
	namespace, shard string
	excludes         bool
}

// selects reports whether the request has a selector that could be refused.
func (s scope) selects() bool {
	return s.shard != "" || s.excluded.Selector != ""
}

func (s scope) request(opts metav1.ListOptions) Request {
	opts.FieldSelector = s.excluded.Selector
	return Request{Namespace: s.namespace, ShardSelector: s.shard, Options: opts}
}

// mode returns the best way of filtering that is open to this informer now.
func (s *source) mode() filtering.Mode {
	switch filters, _ := s.filters(); {
	case s.unfiltered.Load():
		return filtering.InClient
	case filters && s.limits.allowsShard():
		return filtering.ByRange
	case s.chooser != nil && s.limits.budget() > 0:
		return filtering.ByNamespace
	default:
		return filtering.InClient
	}
}

// method needs ranges that are not empty, since no selector means everything.
func (s *source) method(ranges hashrange.Set) method {
	switch mode := s.mode(); {
	case s.cfg.Home != "" && ranges.Equal(hashrange.Only(s.cfg.Home)):
		// This works on any server, and spares every new replica a full list.
		return method{namespace: s.cfg.Home}
	case ranges.Equal(hashrange.All()), mode == filtering.InClient:
		return method{}
	case mode == filtering.ByRange:
		if selector := (hashrange.Selector{Key: s.cfg.Key, Ranges: ranges}).String(); len(url.QueryEscape(selector)) <= exclusion.MaxSize {
			return method{shard: selector}
		}
	}
	return method{excludes: s.chooser != nil}
}

// watchScope narrows a watch of ranges. Its exclusions are chosen afresh, so none outlives a gain.
func (s *source) watchScope(ranges hashrange.Set) scope {
	sent := scope{method: s.method(ranges)}
	if sent.excludes {
		sent.excluded = s.chooser.ForWatch(ranges, s.limits.budget())
	}
	return sent
}

// charts reports whether a request is of the kind that a chart relies on.
func (s *source) charts(sent scope) bool {
	return s.chooser != nil && sent.namespace == "" && sent.shard == ""
}

// generation is that of the Names, if there are any.
func (s *source) generation() int {
	if s.cfg.Names == nil {
		return 0
	}
	return s.cfg.Names.Generation()
}

// wantNames returns a channel that is closed when exclusions can be chosen. It
// is nil if there is nothing to wait for.
func (s *source) wantNames() <-chan struct{} {
	if s.cfg.WantNames == nil || s.mode() != filtering.ByNamespace {
		return nil
	}
	return s.cfg.WantNames()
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

// drop accounts for an object that arrived from outside a request's ranges.
func (s *source) drop(namespace string, sent scope) {
	s.dropped.Add(1)
	if sent.shard != "" {
		s.doubt()
	}
	// A shard selector with nothing to take its place is kept, for the next server may honour it.
	if sent.shard != "" && s.chooser != nil || sent.excluded.Has(namespace) {
		s.limits.ignored(sent)
	}
}
