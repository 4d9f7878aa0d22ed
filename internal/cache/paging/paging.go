// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package paging reads a list a page at a time.
//
// It differs from client-go's pager in four ways. The server walks all that is
// left of a collection for each page, so pages of one size make a large read
// quadratic: these follow its size. A page that fails is asked for again, or a long read
// would never end on a server that fails some of its requests. A read that outlasts
// the server's history goes on in the newer data. And a page can be bounded in
// bytes, which the server has no option for.
package paging

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"
)

const (
	firstPage = 500
	// parts is how many pages a collection of known size is read in. One of unknown size is read in pages that double.
	parts = 8
	// shrink divides a page that was too large.
	shrink = 8
	// pageTimeout is the API server's own limit for a request.
	pageTimeout = time.Minute
)

var retries = wait.Backoff{Steps: 5, Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2}

// Pager makes one read. No page is older than the first.
type Pager struct {
	// List gets one page.
	List pager.ListPageFunc
	// MaxPage, if set, is the largest page to ask for.
	MaxPage int
	// Budget, if set, bounds each response that has more than one item. It needs
	// a client whose transport is wrapped in [Bound].
	Budget *Budget
	// Unpaged asks for everything in one request, of any size.
	Unpaged bool
}

// Each gives every page to visit, and returns the version of the first.
func (p Pager) Each(ctx context.Context, visit func(page runtime.Object) error) (version string, err error) {
	defer p.Budget.join()()
	var opts metav1.ListOptions
	// fitting is how many items are likely to fill half of a page's bytes.
	fitting := int64(math.MaxInt64)
	wanted := int64(firstPage)
	for received := int64(0); ; {
		opts.Limit = p.limit(wanted, fitting)
		bound, most := &bound{}, p.Budget.pageBytes()
		if opts.Limit > 1 {
			bound.limit = most
		}
		page, err := p.page(context.WithValue(ctx, boundKey{}, bound), &opts)
		if TooLarge(err) {
			fitting = max(opts.Limit/shrink, 1)
			continue
		}
		if err != nil {
			return "", err
		}
		listMeta, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		version = cmp.Or(version, listMeta.GetResourceVersion())
		opts.Continue = listMeta.GetContinue()
		items := int64(meta.LenList(page))
		if err := visit(page); err != nil {
			return "", err
		}
		if opts.Continue == "" {
			return version, nil
		}
		received += items
		wanted = received
		if remaining := listMeta.GetRemainingItemCount(); remaining != nil {
			wanted = (received + *remaining) / parts
		}
		if size := bound.read.Load(); most > 0 && size > 0 && items > 0 {
			// The items that made an earlier page too large may be yet to come.
			fitting = max(min(items*most/2/size, 2*opts.Limit), 1)
		}
	}
}

func (p Pager) limit(wanted, fitting int64) int64 {
	if p.Unpaged {
		return 0
	}
	return min(max(wanted, firstPage), fitting, int64(cmp.Or(p.MaxPage, math.MaxInt)))
}

// page leaves the retry of a first page to the caller, since nothing is lost with it.
// It replaces a token that has expired with the one that the server offers.
func (p Pager) page(ctx context.Context, opts *metav1.ListOptions) (page runtime.Object, err error) {
	gaveUp := wait.ExponentialBackoffWithContext(ctx, retries, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		page, err = p.List(ctx, *opts)
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Continue != "" {
			opts.Continue = status.ErrStatus.Continue
			return false, nil
		}
		return err == nil || opts.Continue == "" || apierrors.IsResourceExpired(err) || TooLarge(err), nil
	})
	return page, cmp.Or(err, gaveUp)
}
