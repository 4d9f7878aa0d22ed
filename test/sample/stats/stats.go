// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package stats measures a sample replica from the inside, and serves the figures.
package stats

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// State is a replica's figures at one time.
type State struct {
	// Widgets and Children count what is cached; Owned, the Widgets that are this replica's.
	Widgets, Children, Owned int
	// Versions has each cached Widget's resourceVersion by key, if asked for.
	Versions map[string]string

	Bytes, LeaseBytes int64
	// Events are those that the Widget informer delivered.
	Events, Reconciles int64
	// BucketWrites counts the updates of bucket Leases.
	BucketWrites int64
	// Watches counts the open watches by resource.
	Watches map[string]int

	FirstReconcile time.Time
	// Latencies are from a write to its reconcile, since they were last asked for.
	Latencies []time.Duration

	CPU        time.Duration
	Goroutines int
	// Heap is the live heap at the last collection. Each peak is the most seen.
	Heap, PeakHeap            uint64
	PeakWidgets, PeakChildren int64
}

// Recorder collects the figures.
type Recorder struct {
	Events, Reconciles atomic.Int64
	// Cached fills in the fields about caches. It is nil until there are some.
	Cached atomic.Pointer[func(s *State, versions bool)]

	bytes, leaseBytes, bucketWrites, peakWidgets, peakChildren atomic.Int64
	peakHeap                                                   atomic.Uint64

	mu        sync.Mutex
	first     time.Time
	watches   map[string]int
	latencies []time.Duration
}

// Reconciled counts a reconcile.
func (r *Recorder) Reconciled() {
	if r.Reconciles.Add(1) == 1 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.first = time.Now()
	}
}

// Latency records how long a write took to reach its reconcile.
func (r *Recorder) Latency(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latencies = append(r.latencies, d)
}

// TrackPeaks samples the live heap and the cache, for as long as the process runs.
func (r *Recorder) TrackPeaks() {
	for range time.Tick(10 * time.Millisecond) {
		r.peakHeap.Store(max(r.peakHeap.Load(), liveHeap()))
		if cached := r.Cached.Load(); cached != nil {
			var s State
			(*cached)(&s, false)
			r.peakWidgets.Store(max(r.peakWidgets.Load(), int64(s.Widgets)))
			r.peakChildren.Store(max(r.peakChildren.Load(), int64(s.Children)))
		}
	}
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// State returns the counters.
func (r *Recorder) State() State {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	r.mu.Lock()
	defer r.mu.Unlock()
	return State{
		Bytes: r.bytes.Load(), LeaseBytes: r.leaseBytes.Load(), BucketWrites: r.bucketWrites.Load(), Watches: maps.Clone(r.watches),
		Events: r.Events.Load(), Reconciles: r.Reconciles.Load(), FirstReconcile: r.first,
		CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), Goroutines: runtime.NumGoroutine(),
		Heap: liveHeap(), PeakHeap: r.peakHeap.Load(), PeakWidgets: r.peakWidgets.Load(), PeakChildren: r.peakChildren.Load(),
	}
}

// Serve serves /state and all else in the default mux on loopback, and writes the address to a file in dir.
func (r *Recorder) Serve(ctx context.Context, dir string) error {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	http.Handle("/state", r)
	go func() { log.Fatal(http.Serve(listener, nil)) }() //nolint:gosec // loopback
	return os.WriteFile(filepath.Join(dir, "address"), []byte(listener.Addr().String()), 0o600)
}

// ServeHTTP answers with the State. The query may ask to collect garbage first
// (gc), to leave the caches alone (counters), and for versions and latencies.
func (r *Recorder) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	query := req.URL.Query()
	if query.Has("gc") {
		// The second collection frees what sync.Pools gave up in the first.
		runtime.GC()
		runtime.GC()
	}
	s := r.State()
	if cached := r.Cached.Load(); cached != nil && !query.Has("counters") {
		(*cached)(&s, query.Has("versions"))
	}
	if query.Has("latencies") {
		r.mu.Lock()
		s.Latencies, r.latencies = r.latencies, nil
		r.mu.Unlock()
	}
	_ = json.NewEncoder(w).Encode(s)
}

// RoundTripper makes an http.RoundTripper of a function.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f RoundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	return f(req)
}

// Wrap counts the requests that go through next, and the bytes of their responses.
func (r *Recorder) Wrap(next http.RoundTripper) http.RoundTripper {
	return RoundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if req.Method == http.MethodPut && strings.Contains(req.URL.Path, ".bucket-") {
			r.bucketWrites.Add(1)
		}
		b := &body{ReadCloser: resp.Body, recorder: r, lease: strings.Contains(req.URL.Path, "/leases"), closed: func() {}}
		if req.URL.Query().Has("watch") {
			resource := path.Base(req.URL.Path)
			r.watching(resource, 1)
			b.closed = sync.OnceFunc(func() { r.watching(resource, -1) })
		}
		resp.Body = b
		return resp, nil
	})
}

func (r *Recorder) watching(resource string, change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watches == nil {
		r.watches = map[string]int{}
	}
	r.watches[resource] += change
}

type body struct {
	io.ReadCloser
	recorder *Recorder
	lease    bool
	closed   func()
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.recorder.bytes.Add(int64(n))
	if b.lease {
		b.recorder.leaseBytes.Add(int64(n))
	}
	return n, err
}

func (b *body) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}
