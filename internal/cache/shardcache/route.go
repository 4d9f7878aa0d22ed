// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

const (
	// objectsPerPath is how many objects the server can scan for exclusions in the time that it takes for one more request.
	objectsPerPath = 100
	// pathsAtOnce bounds the requests that a route has in flight.
	pathsAtOnce = 8
)

// route reads a small gain through its namespaces' own paths, so that the server's work follows what has moved.
type route struct {
	namespaces []string
	// blank is the rest of the gain, which the chart shows to have been empty at a version. It is not read, but watched from there.
	blank lead
}

// planRoute returns nil if ranges are to be read by a scan of the resource.
func (f *feed) planRoute(ranges hashrange.Set) *route {
	w, s := f.watcher, f.reads.source
	// The blank part is not as new as a consistent read. Only a proof makes up for that, and only warm ranges get one.
	if !f.progress.areWarm(ranges) || f.floor.silent || w.behind() || w.position.ranges.Empty() || !s.method(ranges).excludes {
		return nil
	}
	hashes, generation := s.cfg.Names.Hashes()
	version, complete := w.chart.completeAt(generation)
	// A reader that may rely on the rest of the cache must find nothing older here.
	if !complete || !reached(version, w.position.newest()) {
		return nil
	}
	var namespaces []string
	var named []hashrange.Range
	cached := 0
	for namespace, hash := range hashes {
		switch {
		case ranges.Has(hash):
			namespaces = append(namespaces, namespace)
			named = append(named, hashrange.Range{First: hash, Last: hash})
		case w.position.ranges.Has(hash):
			cached++
		}
	}
	if objects := f.sink.ledger.size() * len(hashes) / max(cached, 1); len(namespaces)*s.objectsPerPath > objects {
		return nil
	}
	return &route{namespaces: namespaces, blank: lead{ranges.Minus(hashrange.NewSet(named...)), version}}
}

// follow reads the route's namespaces at one consistent version, which it gives to begin before any page.
func (rt *route) follow(ctx context.Context, s *source, begin func(version string), deliver func([]runtime.Object)) (string, error) {
	version, err := s.version(ctx, metav1.NamespaceDefault)
	if err != nil {
		return "", err
	}
	begin(version)

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// A consistent read of each would be a request to etcd, and a wait for its next progress notice.
	exact := metav1.ListOptions{ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchExact}
	workqueue.ParallelizeUntil(ctx, pathsAtOnce, len(rt.namespaces), func(i int) {
		ranges := hashrange.Only(rt.namespaces[i])
		_, err := s.read(ctx, ranges, Request{Namespace: rt.namespaces[i], Options: exact}, func(page []runtime.Object, _ metav1.ListInterface) hashrange.Set {
			deliver(page)
			return ranges
		})
		if err != nil {
			fail(err)
		}
	})
	return version, context.Cause(ctx)
}
