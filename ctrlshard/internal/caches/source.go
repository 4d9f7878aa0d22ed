// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package caches

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/paging"
	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/replica"
)

// controller-runtime gives an informer a ListerWatcher that keeps its namespace and its
// selectors to itself, and overwrites the caller's. So both pass through the transport.

// steering may change a request's URL, or keep the request from being sent.
type steering func(*url.URL) (send bool)

type steeringKey struct{}

func steered(ctx context.Context, s steering) context.Context {
	return context.WithValue(ctx, steeringKey{}, s)
}

// steer returns the transport of informers.
func steer(next http.RoundTripper) http.RoundTripper {
	return steeringTransport{exclusion.Compact(paging.Bound(next))}
}

type steeringTransport struct {
	next http.RoundTripper
}

func (t steeringTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if s, ok := req.Context().Value(steeringKey{}).(steering); ok {
		req = req.Clone(req.Context())
		if !s(req.URL) {
			// An error would count in client-go's metrics as one of the server's.
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
		}
	}
	return t.next.RoundTrip(req)
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (t steeringTransport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}

// source makes a sharded informer's requests with a stock one's ListerWatcher.
type source struct {
	stock toolscache.ListerWatcherWithContext
	// namespace is the one that it is tied to, if any.
	namespace string
}

// newSource leaves the fields that describe the resource to its caller.
func newSource(stock toolscache.ListerWatcherWithContext, obj runtime.Object, lookups flowcontrol.RateLimiter) (replica.Source, error) {
	var asked *url.URL
	_, _ = stock.ListWithContext(steered(context.Background(), func(u *url.URL) bool {
		asked = u
		return false
	}), metav1.ListOptions{Limit: 1})
	if asked == nil {
		return replica.Source{}, errors.New("its requests do not go through cache.Options.HTTPClient: have the program's NewCache pass that on")
	}
	s := source{stock: stock}
	if dir, namespace := path.Split(path.Dir(asked.Path)); path.Base(dir) == "namespaces" {
		s.namespace = namespace
	}
	fieldSelector := asked.Query().Get("fieldSelector")
	result := replica.Source{
		Namespace: s.namespace, LabelSelector: asked.Query().Get("labelSelector"), IndexScope: indexScope,
		Client: func(namespace string) replica.Client {
			return s.client(namespace, flowcontrol.NewFakeAlwaysRateLimiter())
		},
		LookupClient: func(namespace string) replica.Client { return s.client(namespace, lookups) },
		Options: func(r shardcache.Request) metav1.ListOptions {
			r.Options.ShardSelector = r.ShardSelector
			r.Options.LabelSelector = asked.Query().Get("labelSelector")
			r.Options.FieldSelector = joinSelectors(fieldSelector, r.Options.FieldSelector)
			return r.Options
		},
	}
	switch obj.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata:
	default:
		// obj may be the caller's own, which a Get goes on to fill.
		result.Example = reflect.New(reflect.TypeOf(obj).Elem()).Interface().(runtime.Object)
	}
	return result, nil
}

func joinSelectors(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "," + b
}

func (s source) client(namespace string, limit flowcontrol.RateLimiter) replica.Client {
	return replica.Client{
		List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			if err := limit.Wait(ctx); err != nil {
				return nil, err
			}
			return s.stock.ListWithContext(steered(ctx, s.to(namespace, opts)), opts)
		},
		Watch: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			w, err := s.stock.WatchWithContext(steered(ctx, s.to(namespace, opts)), opts)
			if err != nil || shardcache.ConnectionLost(w) {
				return w, err
			}
			return drained{w}, nil
		},
	}
}

// to puts back what the ListerWatcher has overwritten.
func (s source) to(namespace string, opts metav1.ListOptions) steering {
	return func(u *url.URL) bool {
		if namespace != s.namespace {
			u.Path = path.Join(path.Dir(u.Path), "namespaces", namespace, path.Base(u.Path))
			u.RawPath = ""
		}
		query := u.Query()
		if opts.FieldSelector != "" {
			query.Set("fieldSelector", opts.FieldSelector)
		}
		if opts.AllowWatchBookmarks {
			query.Set("allowWatchBookmarks", "true")
		}
		u.RawQuery = query.Encode()
		return true
	}
}

// drained ends the goroutine of a metadata watch, which would wait for good to deliver its last event. Each move re-opens the watch.
type drained struct {
	watch.Interface
}

func (w drained) Stop() {
	w.Interface.Stop()
	go func() {
		for range w.ResultChan() { //nolint:revive // the events are of no use
		}
	}()
}

// indexScope reads the values of IndexField's indexes, which begin with a namespace, or with a word that cannot be one.
func indexScope(index, value string) readers.Scope {
	namespace, _, found := strings.Cut(value, "/")
	if !found || !strings.HasPrefix(index, "field:") || len(validation.IsDNS1123Label(namespace)) > 0 {
		return readers.Scope{All: true}
	}
	return readers.Scope{Namespace: namespace}
}
