// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Rule may change a request, or answer it in the server's place.
type Rule func(w http.ResponseWriter, req *http.Request) (answered bool)

// Proxy stands between a client and the API server, to be the fault.
type Proxy struct {
	Config *rest.Config
	// Env points a replica at the proxy.
	Env string

	mu   sync.Mutex
	rule Rule
	// epoch ends when the requests in flight are cut.
	epoch context.Context
	cut   context.CancelFunc
}

// Proxy starts a proxy on loopback.
func (c *Cluster) Proxy() *Proxy {
	c.T.Helper()
	target, err := url.Parse(c.Config.Host)
	Check(c.T, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(c.Config)
	Check(c.T, err)

	p := &Proxy{}
	p.epoch, p.cut = context.WithCancel(context.Background())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		p.mu.Lock()
		rule, epoch := p.rule, p.epoch
		p.mu.Unlock()
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		defer context.AfterFunc(epoch, cancel)()
		if req = req.WithContext(ctx); rule == nil || !rule(w, req) {
			forward.ServeHTTP(w, req)
		}
	}))
	c.T.Cleanup(func() {
		p.Set(func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusBadGateway); return true })
		server.Close()
	})
	p.Config = &rest.Config{Host: server.URL, QPS: -1}
	p.Env = "KUBECONFIG=" + c.WriteKubeconfig(p.Config)
	return p
}

// Set cuts the requests in flight, and applies rule to later ones. A nil rule passes everything.
func (p *Proxy) Set(rule Rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.rule = rule
	p.epoch, p.cut = context.WithCancel(context.Background())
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
