// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"reflect"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
)

// Placement knows the program's types, and so where each object belongs.
type Placement struct {
	key hashrange.Key
	// kinds are those that are reconciled or divided. It is written under mu, and read without it.
	kinds atomic.Pointer[ownership.Kinds]

	mu sync.Mutex
	// known are the types that were given to Know or to hashByName.
	known map[Type]ownership.Kind
}

func newPlacement(key hashrange.Key) *Placement {
	p := &Placement{key: key, known: map[Type]ownership.Kind{}}
	p.kinds.Store(&ownership.Kinds{})
	return p
}

// Know records a type that could have a sharded informer.
func (p *Placement) Know(obj runtime.Object, group string, namespaced bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := TypeOf(obj)
	p.known[t] = ownership.Kind{Group: group, Kind: t.name(), ClusterScoped: !namespaced}
}

// use records what is done with obj's type, unless that is unknown.
func (p *Placement) use(obj runtime.Object, mark func(*ownership.Kind)) (kind ownership.Kind, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	kind, known = p.known[TypeOf(obj)]
	if known {
		mark(&kind)
		p.kinds.Store(new(p.kinds.Load().With(kind)))
	}
	return kind, known
}

// Divide records that a known type will have a sharded informer.
func (p *Placement) Divide(obj runtime.Object) ownership.Kind {
	kind, _ := p.use(obj, func(kind *ownership.Kind) { kind.Divided = true })
	return kind
}

// Reconcile records that a type is a controller's primary one, unless it is unknown.
func (p *Placement) Reconcile(obj runtime.Object) (known bool) {
	_, known = p.use(obj, func(kind *ownership.Kind) { kind.Reconciled = true })
	return known
}

// hashByName makes the objects of obj's type belong where their key's hash does, under the UID key.
func (p *Placement) hashByName(obj runtime.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := TypeOf(obj)
	kind, known := p.known[t]
	if !known {
		// A generated reconciler adds its clientset's types to this scheme.
		kind.Kind = t.name()
		if names, _, err := scheme.Scheme.ObjectKinds(obj); err == nil {
			kind.Group = names[0].Group
		}
	}
	kind.Reconciled = true
	kind.ByName = true
	p.known[t] = kind
	p.kinds.Store(new(p.kinds.Load().With(kind)))
}

func (p *Placement) placeOf(obj metav1.Object) hashrange.Place {
	p.mu.Lock()
	kind := p.known[Type{Go: reflect.TypeOf(obj)}]
	p.mu.Unlock()
	return p.place(kind, obj)
}

func (p *Placement) place(kind ownership.Kind, obj metav1.Object) hashrange.Place {
	return p.kinds.Load().Locate(p.key, kind, obj)
}
