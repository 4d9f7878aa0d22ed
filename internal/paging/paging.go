// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package paging reads a list a page at a time.
//
// It differs from client-go's pager in three ways. The server walks all that is
// left of a collection for each page, so pages of one size make a large read
// quadratic: these grow. A page that fails is asked for again, or a long read
// would never end on a server that fails some of its requests. And a page can be
// bounded in bytes, which the server has no option for.
package paging

import (
	"cmp"
	"context"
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
	// growth is how many times as much as a page must have been kept before it. Pages
	// grow because the server walks the rest of the collection for each one.
	growth = 8
	// shrink divides a page that was too large.
	shrink = 8
	// pageTimeout is the API server's own limit for a request.
	pageTimeout = time.Minute
)

var retries = wait.Backoff{Steps: 5, Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2}

// Pager makes one consistent read.
type Pager struct {
	// List gets one page.
	List pager.ListPageFunc
	// MaxPage, if set, is the largest page to ask for.
	MaxPage int
	// MaxBytes, if set, is the largest response to take in, unless it has only one
	// item. It needs a client whose transport is wrapped in [Bound].
	MaxBytes int64
	// Unpaged asks for everything in one request.
	Unpaged bool
}

// Each gives every page to visit, and returns the list's version. visit says
// how many items it kept, and no page is much larger than an eighth of those.
func (p Pager) Each(ctx context.Context, visit func(page runtime.Object) (kept int, err error)) (version string, err error) {
	var opts metav1.ListOptions
	// fitting is how many items are likely to fill half of MaxBytes.
	fitting := int64(math.MaxInt64)
	for total := 0; ; {
		if opts.Limit = min(int64(max(total/growth, firstPage)), fitting); p.Unpaged {
			opts.Limit = 0
		} else if p.MaxPage > 0 {
			opts.Limit = min(opts.Limit, int64(p.MaxPage))
		}
		bound := &bound{limit: p.MaxBytes}
		if opts.Limit == 1 {
			bound.limit = 0
		}
		page, err := p.page(context.WithValue(ctx, boundKey{}, bound), opts)
		if TooLarge(err) {
			p.Unpaged, fitting = false, max(cmp.Or(opts.Limit, firstPage)/shrink, 1)
			continue
		} else if err != nil {
			return "", err
		}
		if size := bound.read.Load(); p.MaxBytes > 0 && size > 0 && meta.LenList(page) > 0 {
			// The items that made an earlier page too large may be yet to come.
			items := int64(meta.LenList(page))
			fitting = max(min(items*p.MaxBytes/2/size, 2*opts.Limit), 1)
		}
		listMeta, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		kept, err := visit(page)
		if err != nil {
			return "", err
		}
		total += kept
		if opts.Continue = listMeta.GetContinue(); opts.Continue == "" {
			return listMeta.GetResourceVersion(), nil
		}
	}
}

// page leaves the retry of a first page to the caller, since nothing is lost with it.
func (p Pager) page(ctx context.Context, opts metav1.ListOptions) (page runtime.Object, err error) {
	gaveUp := wait.ExponentialBackoffWithContext(ctx, retries, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		page, err = p.List(ctx, opts)
		return err == nil || opts.Continue == "" || apierrors.IsResourceExpired(err) || TooLarge(err), nil
	})
	return page, cmp.Or(err, gaveUp)
}
