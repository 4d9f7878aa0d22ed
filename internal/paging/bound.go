// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package paging

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

var errTooLarge = errors.New("the page is too large for the memory limit, and is asked for again in smaller parts")

// TooLarge reports whether err is that of a page which went past MaxBytes. A Pager's List must pass it on.
func TooLarge(err error) bool {
	return errors.Is(err, errTooLarge)
}

// bound passes from a Pager to the transport, in the request's context.
type bound struct {
	// limit is 0 for none.
	limit int64
	// read counts the bytes of the latest response.
	read atomic.Int64
}

type boundKey struct{}

// Bound is a transport.WrapperFunc that holds a Pager's responses to its MaxBytes.
func Bound(next http.RoundTripper) http.RoundTripper {
	return boundedTransport{next}
}

type boundedTransport struct {
	next http.RoundTripper
}

func (t boundedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if b, paged := req.Context().Value(boundKey{}).(*bound); paged && err == nil {
		b.read.Store(0)
		resp.Body = boundedBody{resp.Body, b}
	}
	return resp, err
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (t boundedTransport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}

type boundedBody struct {
	io.ReadCloser
	*bound
}

func (b boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if read := b.read.Add(int64(n)); b.limit > 0 && read > b.limit {
		return n, errTooLarge
	}
	return n, err
}
