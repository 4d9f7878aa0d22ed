// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Chain applies rules in order, until one answers.
func Chain(rules ...Rule) Rule {
	return func(w http.ResponseWriter, req *http.Request) bool {
		return slices.ContainsFunc(rules, func(rule Rule) bool { return rule(w, req) })
	}
}

// When applies rule to the requests that match.
func When(match func(*http.Request) bool, rule Rule) Rule {
	return func(w http.ResponseWriter, req *http.Request) bool { return match(req) && rule(w, req) }
}

// dice returns a seeded source of numbers in [0, 1) that requests can share.
func dice(seed uint64) func() float64 {
	var mu sync.Mutex
	rng := rand.New(rand.NewPCG(seed, 0))
	return func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return rng.Float64()
	}
}

// Delay holds every request back for between least and most.
func Delay(least, most time.Duration) Rule {
	roll := dice(1)
	return func(_ http.ResponseWriter, req *http.Request) bool {
		select {
		case <-time.After(least + time.Duration(roll()*float64(most-least))):
		case <-req.Context().Done():
		}
		return false
	}
}

// SlowLeaseWrites holds back every request that creates, changes or deletes a Lease, as an admission webhook that hangs does.
func SlowLeaseWrites(d time.Duration) Rule {
	return When(func(req *http.Request) bool { return !isRead(req) && strings.Contains(req.URL.Path, "/leases") }, Delay(d, d))
}

// SlowReads holds back every get and list, and the start of every watch.
func SlowReads(d time.Duration) Rule {
	return When(isRead, Delay(d, d))
}

func isRead(req *http.Request) bool {
	return req.Method == http.MethodGet
}

// Scatter refuses a share of all requests, at random.
func Scatter(share float64, err *apierrors.StatusError) Rule {
	roll := dice(2)
	return func(w http.ResponseWriter, _ *http.Request) bool { return roll() < share && Refuse(w, err) }
}

// LimitURL answers a request line of more than size bytes as nginx does above 8,192.
func LimitURL(size int) Rule {
	return func(w http.ResponseWriter, req *http.Request) bool {
		if len(req.Method+" "+req.RequestURI+" HTTP/1.1\r\n") <= size {
			return false
		}
		http.Error(w, "<html>414 Request-URI Too Large</html>", http.StatusRequestURITooLong)
		return true
	}
}

// HangOnce never answers the first request that matches. The returned function
// reports whether there has been one.
func HangOnce(match func(*http.Request) bool) (rule Rule, hung func() bool) {
	var done atomic.Bool
	return func(w http.ResponseWriter, req *http.Request) bool {
		return match(req) && !done.Swap(true) && Partition(w, req)
	}, done.Load
}

// IsLeaseWrite reports whether req updates a Lease.
func IsLeaseWrite(req *http.Request) bool {
	return req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/leases/")
}

// Partition is a Rule that lets nothing through, and gives no answer.
func Partition(_ http.ResponseWriter, req *http.Request) bool {
	// The server notices that a client has gone only once it has read the body.
	_, _ = io.Copy(io.Discard, req.Body)
	<-req.Context().Done()
	panic(http.ErrAbortHandler)
}

// IsWatch reports whether req is a watch of resource.
func IsWatch(req *http.Request, resource string) bool {
	return strings.HasSuffix(req.URL.Path, "/"+resource) && req.URL.Query().Has("watch")
}

// IsList reports whether req is a list of resource.
func IsList(req *http.Request, resource string) bool {
	return req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, "/"+resource) && !IsWatch(req, resource)
}

// Refuse answers with an API error.
func Refuse(w http.ResponseWriter, err *apierrors.StatusError) bool {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}
	w.Header().Set("Content-Type", "application/json")
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	}
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
	return true
}

// SetQuery changes a parameter of req, or removes it if value is empty.
func SetQuery(req *http.Request, name, value string) {
	query := req.URL.Query()
	if query.Del(name); value != "" {
		query.Set(name, value)
	}
	req.URL.RawQuery = query.Encode()
}

// ForbidNamespaces is a Rule that takes the right to list and watch them, since a Proxy has an administrator's.
func ForbidNamespaces(w http.ResponseWriter, req *http.Request) bool {
	return strings.HasSuffix(req.URL.Path, "/namespaces") && Refuse(w, apierrors.NewForbidden(corev1.Resource("namespaces"), "", errors.New("no right")))
}
