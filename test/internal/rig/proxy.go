// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"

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
	return c.proxy(false)
}

// ProxyHTTP2 is Proxy over HTTP/2, where a request that is aborted loses its stream and not its connection.
func (c *Cluster) ProxyHTTP2() *Proxy {
	c.T.Helper()
	return c.proxy(true)
}

func (c *Cluster) proxy(http2 bool) *Proxy {
	c.T.Helper()
	target, err := url.Parse(c.Config.Host)
	Check(c.T, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(c.Config)
	Check(c.T, err)

	p := &Proxy{}
	p.epoch, p.cut = context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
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
	p.Config = &rest.Config{QPS: -1}
	if server.EnableHTTP2 = http2; http2 {
		server.StartTLS()
		p.Config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	} else {
		server.Start()
	}
	p.Config.Host = server.URL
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

// Switch is Set, but leaves the requests in flight alone.
func (p *Proxy) Switch(rule Rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rule = rule
}
