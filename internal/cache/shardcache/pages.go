// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/memory"
	"github.com/knshard/knshard/internal/cache/paging"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// maxPage bounds the objects of other shards that a read holds at one time.
const maxPage = 10_000

// outcome is that of a read that has ended well.
type outcome struct {
	// version is that of the first page.
	version string
	// charts is set if it has shown the chart every namespace.
	charts bool
	// oneRequest is set if it took no more.
	oneRequest bool
}

// pages are the requests of one read.
type pages struct {
	source *source
	ranges hashrange.Set
	base   Request
	// scan is nil until a page has excluded namespaces.
	scan *exclusion.Scan
	// sent is the scope of the last request. A continue token does not bind the selector, so each can have its own.
	sent scope
	// objects counts those that have arrived, by namespace.
	objects map[string]int
}

// read lists ranges, consistently unless base has a version. It holds one page of unwanted objects at
// a time. deliver returns the ranges that are still wanted. If base has a namespace, the ranges are that alone.
func (s *source) read(ctx context.Context, ranges hashrange.Set, base Request, deliver func([]runtime.Object, metav1.ListInterface) hashrange.Set) (outcome, error) {
	if names := s.wantNames(); names != nil && base.Namespace == "" && s.method(ranges).excludes {
		select {
		case <-names:
		case <-ctx.Done():
		}
	}
	p := &pages{source: s, ranges: ranges, base: base, objects: map[string]int{}}
	pager := paging.Pager{MaxPage: maxPage, Budget: s.cfg.Pages, Unpaged: s.unpaged.Load(), List: func(request context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		for {
			page, err := s.list(request, p.next(opts))
			if err == nil {
				s.acquit(listing)
			}
			if err == nil || unreadable(err) || paging.TooLarge(err) || !s.blame(ctx, listing, p.sent, err) || request.Err() != nil {
				return page, err
			}
		}
	}}
	charts, count := true, 0
	version, err := pager.Each(ctx, func(page runtime.Object) error {
		count++
		charts = charts && s.charts(p.sent)
		kept, err := p.sift(page)
		// A continue token does bind the path.
		if left := deliver(kept, page.(metav1.ListInterface)); !left.Empty() && s.method(left).namespace == "" {
			p.ranges = left
		}
		return err
	})
	if s.chooser != nil {
		for namespace, objects := range p.objects {
			s.chooser.NoteObjects(namespace, objects)
		}
	}
	// This server offers no new token for one that has expired. Its pages might
	// never end, so the next read is one request, as with client-go's pager.
	if base.Options.ResourceVersion == "" && (err == nil || apierrors.IsResourceExpired(err)) {
		s.unpaged.Store(err != nil)
	}
	if err != nil {
		return outcome{}, fmt.Errorf("listing %s: %w", s.cfg.Name, err)
	}
	return outcome{version: version, charts: charts, oneRequest: count == 1}, nil
}

// next returns the request for a page. Its exclusions are chosen afresh, so none outlives a gain.
func (p *pages) next(opts metav1.ListOptions) Request {
	s := p.source
	p.sent = scope{method: method{namespace: p.base.Namespace}}
	if p.base.Namespace == "" {
		p.sent.method = s.method(p.ranges)
	}
	switch {
	case !p.sent.excludes:
	case opts.Limit == 0:
		p.sent.excluded = s.chooser.ForUnpagedRead(p.ranges, s.limits.budget())
	default:
		if p.scan == nil {
			p.scan = s.chooser.NewScan()
		}
		var limit int
		p.sent.excluded, limit = p.scan.Next(p.ranges, s.limits.budget())
		if limit > 0 {
			opts.Limit = min(opts.Limit, int64(limit))
		}
	}
	if opts.Continue == "" {
		opts.ResourceVersion = p.base.Options.ResourceVersion
		opts.ResourceVersionMatch = p.base.Options.ResourceVersionMatch
	}
	r := p.sent.request(opts)
	r.Lookup = p.base.Lookup
	return r
}

// sift returns the objects of a page that the keeper is to see.
func (p *pages) sift(page runtime.Object) (kept []runtime.Object, err error) {
	s := p.source
	var last metav1.Object
	objects := map[string]int{}
	// A pointer into the page's array would keep every item alive, those of other shards included.
	err = meta.EachListItemWithAlloc(page, func(obj runtime.Object) error {
		m, err := meta.Accessor(obj)
		if err != nil {
			return err
		}
		last = m
		objects[m.GetNamespace()]++
		switch {
		case s.cfg.Place(m).In(p.ranges):
			kept = append(kept, obj)
		case s.unfiltered.Load():
			kept = append(kept, obj)
			s.dropped.Add(1)
		default:
			s.drop(m.GetNamespace(), p.sent)
		}
		return nil
	})
	for namespace, n := range objects {
		p.objects[namespace] += n
	}
	if p.scan != nil && last != nil {
		p.scan.Passed(p.ranges, exclusion.Page{Objects: objects, Namespace: last.GetNamespace(), Bytes: memory.Weigh(last)})
	}
	return kept, err
}
