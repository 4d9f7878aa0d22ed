// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/knshard/knshard/test/internal/rig"
)

// balancer does a Service's part: it gives each connection to the next of its backends, which are ports on loopback.
type balancer struct {
	listener net.Listener

	mu       sync.Mutex
	backends []string
	turn     int
	// open has the backend of each client's connection.
	open map[net.Conn]string
}

func startBalancer(t rig.T) *balancer {
	t.Helper()
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Check(t, err)
	b := &balancer{listener: listener, open: map[net.Conn]string{}}
	t.Cleanup(func() {
		_ = listener.Close()
		b.route(nil)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(t.Context(), client)
		}
	}()
	return b
}

func (b *balancer) port() int64 {
	return int64(b.listener.Addr().(*net.TCPAddr).Port)
}

// route replaces the backends. It cuts the connections to all others, which the API server would go on using.
func (b *balancer) route(backends []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends = backends
	for client, backend := range b.open {
		if !slices.Contains(backends, backend) {
			_ = client.Close()
		}
	}
}

func (b *balancer) assign(client net.Conn) (backend string, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.backends) == 0 {
		return "", false
	}
	b.turn++
	b.open[client] = b.backends[b.turn%len(b.backends)]
	return b.open[client], true
}

func (b *balancer) release(client net.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.open, client)
	_ = client.Close()
}

func (b *balancer) forward(ctx context.Context, client net.Conn) {
	defer b.release(client)
	backend, found := b.assign(client)
	if !found {
		return
	}
	server, err := (&net.Dialer{}).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", backend))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
