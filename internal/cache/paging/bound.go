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

// TooLarge reports whether err is that of a page which went past its Budget. A Pager's List must pass it on.
func TooLarge(err error) bool {
	return errors.Is(err, errTooLarge)
}

// Budget shares the memory that is free among the reads in progress. So pages are
// large while there is room, and a read needs few requests. A nil Budget has no limit.
type Budget struct {
	// Free returns the bytes that the process can still take, or 0 for any number. It is called before each page, and may take time.
	Free  func() int64
	reads atomic.Int64
}

const (
	// copies is how many times its size on the wire a page may take while it is decoded.
	copies = 8
	// leastPage keeps a read going when nothing is free.
	leastPage = 512 << 10
)

func (b *Budget) join() (leave func()) {
	if b == nil {
		return func() {}
	}
	b.reads.Add(1)
	return func() { b.reads.Add(-1) }
}

// pageBytes returns 0 for any size. Its caller has joined.
func (b *Budget) pageBytes() int64 {
	if b == nil {
		return 0
	}
	free := b.Free()
	if free == 0 {
		return 0
	}
	return max(free/copies/b.reads.Load(), leastPage)
}

// bound passes from a Pager to the transport, in the request's context.
type bound struct {
	// limit is 0 for none.
	limit int64
	// read counts the bytes of the latest response.
	read atomic.Int64
}

type boundKey struct{}

// Bound is a transport.WrapperFunc that holds a Pager's responses to its Budget.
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
