// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// maxPaths is how many borrowed namespaces are read at once, each through its own
// path. More than that are read together, which makes the server walk the whole resource.
const maxPaths = 32

// read is a list in progress.
type read struct {
	number uint32
	// borrowed is set if no key of the share waits for it. scope is then set if it is of one namespace or name.
	borrowed bool
	scope    readers.Scope
	// ranges shrink as they are lost. With none left, the read is cancelled.
	ranges hashrange.Set
	// left is ranges, for the goroutine that makes the requests.
	left   atomic.Pointer[hashrange.Set]
	began  time.Time
	cancel context.CancelFunc
	// after is a version that the server had reached before it began.
	after string
	// overtaken has the version of each name's last event since it began.
	overtaken map[types.NamespacedName]uint64
	// route is nil for a scan. generation is that of the Names when it began.
	route      *route
	generation int
}

// parts returns the ranges that it lists at version, and those that it knows to be empty at another.
func (r *read) parts(version string) (listed, blank lead) {
	if r.route != nil {
		blank = lead{r.route.blank.ranges.Intersect(r.ranges), r.route.blank.version}
	}
	return lead{r.ranges.Minus(blank.ranges), version}, blank
}

// isOvertaken reports whether the cache has heard of this version of a name, or of a later one.
func (r *read) isOvertaken(key types.NamespacedName, version string) bool {
	heard, ok := r.overtaken[key]
	return ok && heard >= number(version)
}

// delivery is a page of a read, or its end.
type delivery struct {
	read *read
	page []runtime.Object
	// since is the read's version, on the first of several pages.
	since string
	// outcome or err is set at the end.
	end bool
	outcome
	err error
}

// reads are the lists in progress. One at a time is for the share. Those for
// loans run beside it, so that neither waits for the other. No two have a range in common.
type reads struct {
	source     *source
	running    *sync.WaitGroup
	deliveries chan delivery

	inFlight []*read
	count    uint32
	// again are ranges to read even though they may be watched, because they were gained.
	again                 hashrange.Set
	shareRetry, loanRetry retry
	// costly is set unless the last scan for the share was one quick request.
	costly bool
	// failure is that of the last read of the share.
	failure error
}

// where counts the reads in flight that match.
func (rs *reads) where(match func(*read) bool) (n int) {
	for _, r := range rs.inFlight {
		if match(r) {
			n++
		}
	}
	return n
}

func (rs *reads) shareIsFree() bool {
	return rs.shareRetry.due == nil && rs.where(func(r *read) bool { return !r.borrowed }) == 0
}

// narrow cancels what is outside ranges.
func (rs *reads) narrow(ranges hashrange.Set) {
	rs.inFlight = slices.DeleteFunc(rs.inFlight, func(r *read) bool {
		if r.scope.Name != "" {
			return false
		}
		r.ranges = r.ranges.Intersect(ranges)
		r.left.Store(new(r.ranges))
		if r.ranges.Empty() {
			r.cancel()
		}
		return r.ranges.Empty()
	})
}

// beginShare reads ranges, and takes them from any read that began earlier.
func (rs *reads) beginShare(ctx context.Context, ranges hashrange.Set, after string, rt *route) {
	rs.narrow(hashrange.All().Minus(ranges))
	rs.begin(ctx, &read{ranges: ranges, after: after, route: rt})
}

// beginLoans starts on the missing ranges that are not being read.
func (rs *reads) beginLoans(ctx context.Context, missing hashrange.Set, ls *loans) {
	for _, r := range rs.inFlight {
		missing = missing.Minus(r.ranges)
	}
	if missing.Empty() || rs.loanRetry.due != nil {
		return
	}
	if namespaces := ls.namespacesIn(missing); len(namespaces) <= maxPaths {
		free := maxPaths - rs.where(func(r *read) bool { return r.scope.Namespace != "" })
		for i, namespace := range namespaces {
			ranges := hashrange.Only(namespace)
			missing = missing.Minus(ranges)
			if i < free {
				rs.begin(ctx, &read{borrowed: true, scope: readers.Scope{Namespace: namespace}, ranges: ranges})
			}
		}
	}
	if !missing.Empty() && rs.where(func(r *read) bool { return r.borrowed && r.scope.Namespace == "" }) == 0 {
		rs.begin(ctx, &read{borrowed: true, ranges: missing})
	}
}

func (rs *reads) beginName(ctx context.Context, key types.NamespacedName) {
	rs.begin(ctx, &read{borrowed: true, scope: readers.Scope{Namespace: key.Namespace, Name: key.Name}})
}

func (rs *reads) begin(ctx context.Context, r *read) {
	ctx, r.cancel = context.WithCancel(ctx)
	rs.count++
	r.number = rs.count
	r.began = time.Now()
	r.generation = rs.source.generation()
	r.overtaken = map[types.NamespacedName]uint64{}
	ranges := r.ranges
	r.left.Store(&ranges)
	rs.inFlight = append(rs.inFlight, r)

	deliver := func(d delivery) {
		select {
		case rs.deliveries <- d:
		case <-ctx.Done():
		}
	}
	rs.running.Go(func() {
		defer r.cancel()
		end := delivery{read: r, end: true}
		switch {
		case r.scope.Name != "":
			end.page, end.err = rs.source.lookUp(ctx, r.scope)
		case r.route != nil:
			end.version, end.err = r.route.follow(ctx, rs.source,
				func(version string) { deliver(delivery{read: r, since: version}) },
				func(page []runtime.Object) { deliver(delivery{read: r, page: page}) })
		default:
			first, base := true, Request{Namespace: r.scope.Namespace, Lookup: r.borrowed}
			end.outcome, end.err = rs.source.read(ctx, ranges, base, func(page []runtime.Object, list metav1.ListInterface) hashrange.Set {
				d := delivery{read: r, page: page}
				if first && list.GetContinue() != "" {
					d.since = list.GetResourceVersion()
				}
				first = false
				deliver(d)
				return *r.left.Load()
			})
		}
		deliver(end)
	})
}

// accept reports whether d is of a read that was not cancelled, and accounts for its end.
func (rs *reads) accept(d delivery) bool {
	r := d.read
	at := slices.Index(rs.inFlight, r)
	if at < 0 || !d.end {
		return at >= 0
	}
	rs.inFlight = slices.Delete(rs.inFlight, at, at+1)
	switch {
	case r.borrowed && d.err != nil:
		rs.loanRetry.start()
	case r.borrowed:
		rs.loanRetry.reset()
	case d.err != nil:
		rs.shareRetry.start()
		rs.failure = d.err
	default:
		rs.shareRetry.reset()
		rs.again = rs.again.Minus(r.ranges)
		if r.route == nil {
			rs.costly = !d.oneRequest || time.Since(r.began) >= quickRead
		}
	}
	return true
}

// overtake tells the reads of ranges that match of an event.
func (rs *reads) overtake(key types.NamespacedName, version string, match func(hashrange.Set) bool) {
	for _, r := range rs.inFlight {
		if match(r.ranges) {
			r.overtaken[key] = number(version)
		}
	}
}
