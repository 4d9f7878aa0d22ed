// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package paging reads a list a page at a time.
//
// It differs from client-go's pager in two ways. The server walks all that is
// left of a collection for each page, so pages of one size make a large read
// quadratic: these grow. And a page that fails is asked for again, or a long
// read would never end on a server that fails some of its requests.
package paging

import (
	"cmp"
	"context"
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
	// Unpaged asks for everything in one request.
	Unpaged bool
}

// Each gives every page to visit, and returns the list's version. visit says
// how many items it kept, and no page is much larger than an eighth of those.
func (p Pager) Each(ctx context.Context, visit func(page runtime.Object) (kept int, err error)) (version string, err error) {
	var opts metav1.ListOptions
	for total := 0; ; {
		if opts.Limit = int64(max(total/8, firstPage)); p.Unpaged {
			opts.Limit = 0
		} else if p.MaxPage > 0 {
			opts.Limit = min(opts.Limit, int64(p.MaxPage))
		}
		page, err := p.page(ctx, opts)
		if err != nil {
			return "", err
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
		return err == nil || opts.Continue == "" || apierrors.IsResourceExpired(err), nil
	})
	return page, cmp.Or(err, gaveUp)
}
