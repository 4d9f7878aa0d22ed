// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/protocol"
)

// Client begins a request, and calls done later, exactly once.
type Client func(r protocol.Request, done func(protocol.Reply))

// Store is the part of client-go's LeaseInterface that requests need.
type Store interface {
	List(context.Context, metav1.ListOptions) (*coordinationv1.LeaseList, error)
	Create(context.Context, *coordinationv1.Lease, metav1.CreateOptions) (*coordinationv1.Lease, error)
	Update(context.Context, *coordinationv1.Lease, metav1.UpdateOptions) (*coordinationv1.Lease, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// NewClient returns a Client whose requests end after timeout, or with ctx.
func NewClient(ctx context.Context, store Store, timeout time.Duration) Client {
	return func(r protocol.Request, done func(protocol.Reply)) {
		go func() {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			done(Do(ctx, store, r))
		}()
	}
}

// Do makes a request, and waits for its reply.
func Do(ctx context.Context, store Store, r protocol.Request) protocol.Reply {
	reply := protocol.Reply{Request: r}
	switch l := r.Lease; r.Verb {
	case protocol.List:
		var list *coordinationv1.LeaseList
		list, reply.Err = store.List(ctx, metav1.ListOptions{LabelSelector: r.Selector})
		if reply.Err == nil {
			reply.Leases = list.Items
		}
	case protocol.Create:
		reply.Lease, reply.Err = store.Create(ctx, l, metav1.CreateOptions{})
	case protocol.Update:
		reply.Lease, reply.Err = store.Update(ctx, l, metav1.UpdateOptions{})
	case protocol.Delete:
		reply.Err = store.Delete(ctx, l.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &l.UID, ResourceVersion: &l.ResourceVersion}})
	}
	return reply
}
