// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Client makes requests for the Leases of one namespace. Each method returns at
// once, and calls done later, exactly once. Lists are consistent.
type Client interface {
	List(labelSelector string, done func([]coordinationv1.Lease, error))
	Create(l *coordinationv1.Lease, done func(*coordinationv1.Lease, error))
	Update(l *coordinationv1.Lease, done func(*coordinationv1.Lease, error))
	// Delete deletes l only if it is still at that UID and version.
	Delete(l *coordinationv1.Lease, done func(*coordinationv1.Lease, error))
}

// Store is the part of client-go's LeaseInterface that a Client needs.
type Store interface {
	List(context.Context, metav1.ListOptions) (*coordinationv1.LeaseList, error)
	Create(context.Context, *coordinationv1.Lease, metav1.CreateOptions) (*coordinationv1.Lease, error)
	Update(context.Context, *coordinationv1.Lease, metav1.UpdateOptions) (*coordinationv1.Lease, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// NewClient returns a Client whose requests end after timeout, or with ctx.
func NewClient(ctx context.Context, store Store, timeout time.Duration) Client {
	return client{store, func(request func(context.Context)) {
		go func() {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			request(ctx)
		}()
	}}
}

type client struct {
	store Store
	start func(request func(context.Context))
}

func (c client) List(labelSelector string, done func([]coordinationv1.Lease, error)) {
	c.start(func(ctx context.Context) {
		list, err := c.store.List(ctx, metav1.ListOptions{LabelSelector: labelSelector})
		if err != nil {
			done(nil, err)
			return
		}
		done(list.Items, nil)
	})
}

func (c client) Create(l *coordinationv1.Lease, done func(*coordinationv1.Lease, error)) {
	c.start(func(ctx context.Context) { done(c.store.Create(ctx, l, metav1.CreateOptions{})) })
}

func (c client) Update(l *coordinationv1.Lease, done func(*coordinationv1.Lease, error)) {
	c.start(func(ctx context.Context) { done(c.store.Update(ctx, l, metav1.UpdateOptions{})) })
}

func (c client) Delete(l *coordinationv1.Lease, done func(*coordinationv1.Lease, error)) {
	c.start(func(ctx context.Context) {
		done(nil, c.store.Delete(ctx, l.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &l.UID, ResourceVersion: &l.ResourceVersion}}))
	})
}

// raced reports whether a write failed because another one came first.
func raced(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	noNamespace := ok && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && !noNamespace
}

// withRemedy says what to do about a refusal.
func withRemedy(namespace string, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	return fmt.Errorf("%w; grant this ServiceAccount get, list, watch, create, update and delete on leases.coordination.k8s.io in namespace %q",
		err, namespace)
}

// withoutHolder returns l as it is when fenced or released.
func withoutHolder(l *coordinationv1.Lease) *coordinationv1.Lease {
	l = l.DeepCopy()
	l.Spec.HolderIdentity = nil
	return l
}
