// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/knshard/knshard/internal/cache/readers"
)

// This file lets a replica hear of changes to what a reconcile has read or written with a client.

// Clientset is what generated clientsets have from their discovery client.
type Clientset interface {
	RESTClient() rest.Interface
}

// Intercept changes a clientset in place, since it may have been made before the
// Replica, and handed out. All of its groups share one http.Client.
func (r *Replica) Intercept(clientset Clientset) {
	client, ok := clientset.RESTClient().(*rest.RESTClient)
	if !ok || client == nil || client.Client == nil || client.Client == http.DefaultClient {
		return
	}
	if _, done := client.Client.Transport.(following); !done {
		client.Client.Transport = r.following(client.Client.Transport, sharedLimit(client.GetRateLimiter()))
	}
}

// Following wraps a transport, so that the replica hears of changes to what goes through it.
func (r *Replica) Following(next http.RoundTripper) http.RoundTripper {
	return r.following(next, limitOf(r.Server.Config))
}

func (r *Replica) following(next http.RoundTripper, limit rateLimit) following {
	if next == nil {
		next = http.DefaultTransport
	}
	var prefix string
	if server, _, err := rest.DefaultServerUrlFor(r.Server.Config); err == nil {
		prefix = strings.TrimSuffix(server.Path, "/")
	}
	return following{next: next, replica: r, prefix: prefix, limit: limit}
}

// following is a transport that has the request's scope watched first. Afterwards would be too late for a deletion.
type following struct {
	next    http.RoundTripper
	replica *Replica
	// prefix is the path of the server's URL.
	prefix string
	limit  rateLimit
}

func (t following) RoundTrip(req *http.Request) (*http.Response, error) {
	if resource, scope, ok := parsePath(strings.TrimPrefix(req.URL.Path, t.prefix)); ok && !req.URL.Query().Has("watch") {
		t.limit.charge(t.replica.Engine, resource)
		t.follow(req, resource, scope)
	}
	return t.next.RoundTrip(req)
}

func (t following) follow(req *http.Request, resource schema.GroupResource, scope readers.Scope) {
	r := t.replica.Readers.Of(req.Context())
	for _, i := range t.replica.Informers.All() {
		s, scope := i.Source, scope
		elsewhere := s.Namespace != "" && scope.Namespace != "" && s.Namespace != scope.Namespace
		if s.Resource.GroupResource() != resource || elsewhere || t.replica.ReadThrough.Has(s.Object) {
			continue
		}
		if s.Namespaced && scope.Namespace == "" {
			scope = readers.Scope{All: true}
		}
		if r.Reconciles() || r.Role == readers.Unmanaged {
			i.FollowIn(req.Context(), scope)
		}
		if before := i.BeforeWrite.Load(); before != nil && req.Method != http.MethodGet {
			(*before)(req, scope)
		}
	}
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (t following) WrappedRoundTripper() http.RoundTripper {
	return t.next
}

// parsePath reads /api/VERSION or /apis/GROUP/VERSION, and then [namespaces/NAMESPACE/]RESOURCE[/NAME[/SUBRESOURCE]].
func parsePath(path string) (resource schema.GroupResource, scope readers.Scope, ok bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case len(parts) > 2 && parts[0] == "api":
		parts = parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		resource.Group = parts[1]
		parts = parts[3:]
	default:
		return resource, scope, false
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		scope.Namespace = parts[1]
		parts = parts[2:]
	}
	resource.Resource = parts[0]
	if len(parts) > 1 {
		scope.Name = parts[1]
	}
	return resource, scope, true
}
