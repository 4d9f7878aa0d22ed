// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package leasetest has an in-memory store of Leases for the simulation, and
// the contract that holds it to the real API server's behaviour.
package leasetest

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var resource = coordinationv1.Resource("leases")

// Store implements coordinator.Store. It is for one goroutine.
type Store struct {
	// Changed, if set, gets what a watch would show. It must not change the Lease.
	Changed func(l *coordinationv1.Lease, deleted bool)
	// Now, if set, dates the Leases that are created.
	Now func() time.Time

	leases           map[string]*coordinationv1.Lease
	version, created int
}

// NewStore returns an empty Store.
func NewStore() *Store {
	return &Store{leases: map[string]*coordinationv1.Lease{}}
}

// Get returns one Lease, as stock election asks for it.
func (s *Store) Get(_ context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	if l, ok := s.leases[name]; ok {
		return l.DeepCopy(), nil
	}
	return nil, apierrors.NewNotFound(resource, name)
}

// List implements coordinator.Store, for a selector that is empty or label=value.
// To save time, its items share their maps and pointers with the store: copy one
// before changing it.
func (s *Store) List(_ context.Context, opts metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	// Parsing it in full would take a tenth of the simulation's time.
	label, value, _ := strings.Cut(opts.LabelSelector, "=")
	list := &coordinationv1.LeaseList{Items: make([]coordinationv1.Lease, 0, len(s.leases))}
	for _, name := range slices.Sorted(maps.Keys(s.leases)) {
		if l := s.leases[name]; l.Labels[label] == value {
			list.Items = append(list.Items, *l)
		}
	}
	return list, nil
}

// Create implements coordinator.Store.
func (s *Store) Create(_ context.Context, l *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	if _, ok := s.leases[l.Name]; ok {
		return nil, apierrors.NewAlreadyExists(resource, l.Name)
	}
	l = l.DeepCopy()
	s.created++
	l.UID = types.UID("uid-" + strconv.Itoa(s.created))
	if s.Now != nil {
		l.CreationTimestamp = metav1.NewTime(s.Now().Truncate(time.Second))
	}
	return s.commit(l, false), nil
}

// Update implements coordinator.Store.
func (s *Store) Update(ctx context.Context, l *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	old, ok := s.leases[l.Name]
	switch {
	case !ok && l.UID == "":
		return s.Create(ctx, l, metav1.CreateOptions{})
	case !ok, l.UID != "" && l.UID != old.UID, l.ResourceVersion != old.ResourceVersion:
		return nil, conflict(l.Name)
	}
	l = l.DeepCopy()
	l.UID = old.UID
	if reflect.DeepEqual(l, old) {
		return l, nil
	}
	return s.commit(l, false), nil
}

// Delete implements coordinator.Store.
func (s *Store) Delete(_ context.Context, name string, opts metav1.DeleteOptions) error {
	old, ok := s.leases[name]
	if !ok {
		return apierrors.NewNotFound(resource, name)
	}
	if p := opts.Preconditions; p != nil && (p.UID != nil && *p.UID != old.UID || p.ResourceVersion != nil && *p.ResourceVersion != old.ResourceVersion) {
		return conflict(name)
	}
	s.commit(old.DeepCopy(), true)
	return nil
}

// BackUp returns a function that takes the Leases and their versions back to
// what they are now, as restoring etcd does. No watch hears of that.
func (s *Store) BackUp() (restore func()) {
	leases, version := maps.Clone(s.leases), s.version
	return func() {
		s.leases = maps.Clone(leases)
		s.version = version
	}
}

func (s *Store) commit(l *coordinationv1.Lease, deleted bool) *coordinationv1.Lease {
	s.version++
	l.ResourceVersion = strconv.Itoa(s.version)
	s.leases[l.Name] = l
	if deleted {
		delete(s.leases, l.Name)
	}
	if s.Changed != nil {
		s.Changed(l, deleted)
	}
	return l.DeepCopy()
}

func conflict(name string) error {
	return apierrors.NewConflict(resource, name, errors.New("the object has been modified"))
}
