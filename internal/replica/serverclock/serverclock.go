// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package serverclock compares this machine's clock with the API server's. Safety
// rests on neither. But someone who sees a Lease once can tell its age only by them.
package serverclock

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Clock goes by the Date header of the last reply. The zero value agrees with the server.
type Clock struct {
	skew atomic.Int64
}

// Skew returns how far this machine is ahead, to within a second or so. It is 0 unless the reply rules that out.
func (c *Clock) Skew() time.Duration {
	return time.Duration(c.skew.Load())
}

// Wrap is a transport.WrapperFunc.
func (c *Clock) Wrap(next http.RoundTripper) http.RoundTripper {
	return transport{next, c}
}

type transport struct {
	next  http.RoundTripper
	clock *Clock
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := time.Now()
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		t.clock.skew.Store(int64(skew(sent, time.Now(), date)))
	}
	return resp, nil
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (t transport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}

// skew takes a date that is rounded down to the second, and is of some moment between the other two times.
func skew(sent, received, date time.Time) time.Duration {
	if !received.Before(date) && sent.Before(date.Add(time.Second)) {
		return 0
	}
	// A slow request spends its time before the reply is written.
	return received.Sub(date) - time.Second/2
}
