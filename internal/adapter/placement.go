// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
)

// Shards reports whether informers for obj's type are sharded.
func (p *Process) Shards(obj runtime.Object, namespaced bool) bool {
	switch {
	case p.whole.Has(obj):
		return false
	case !p.Mode.Leased:
		return true
	case p.Mode.Key == hashrange.Namespace:
		return namespaced
	default:
		return p.Mode.Named.Has(obj)
	}
}

// Know records a type that a sharded factory could make an informer for. A
// scheme, too, takes the name of its Go type for its kind.
func (p *Process) Know(obj runtime.Object, group string, namespaced bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := reflect.TypeOf(obj)
	p.known[t] = ownership.Kind{Group: group, Kind: t.Elem().Name(), ClusterScoped: !namespaced}
}

func (p *Process) kindOf(t reflect.Type) (ownership.Kind, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	kind, ok := p.known[t]
	return kind, ok
}

func (p *Process) addKind(kind ownership.Kind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kinds.Store(new(p.Kinds().With(kind)))
}

// Kinds returns the kinds that are reconciled or divided.
func (p *Process) Kinds() ownership.Kinds {
	return *p.kinds.Load()
}

// Reconciles records a controller's primary type. It is false for one that no sharded factory knows.
func (p *Process) Reconciles(primary runtime.Object) bool {
	kind, ok := p.kindOf(reflect.TypeOf(primary))
	if kind.Reconciled = true; ok {
		p.addKind(kind)
	}
	return ok
}

// HashByName makes the objects of obj's type belong where their key's hash does, under the UID key.
func (p *Process) HashByName(obj runtime.Object) {
	t := reflect.TypeOf(obj)
	kind, known := p.kindOf(t)
	if !known {
		// A generated reconciler adds its clientset's types to this scheme.
		kind.Kind = t.Elem().Name()
		if names, _, err := scheme.Scheme.ObjectKinds(obj); err == nil {
			kind.Group = names[0].Group
		}
	}
	kind.Reconciled, kind.ByName = true, true
	p.addKind(kind)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.known[t] = kind
}

// Owns reports whether obj is this replica's now.
func (p *Process) Owns(obj metav1.Object) bool {
	return p.Engine.Owns(p.placeOf(obj).Hash)
}

func (p *Process) placeOf(obj metav1.Object) hashrange.Place {
	kind, _ := p.kindOf(reflect.TypeOf(obj))
	return p.place(kind, obj)
}

func (p *Process) place(kind ownership.Kind, obj metav1.Object) hashrange.Place {
	return p.Kinds().Locate(p.Mode.Key, kind, obj)
}

// warnOfOwner is shardcache.Config's Inspect under the UID key.
func (p *Process) warnOfOwner(resource string, obj metav1.Object) {
	owner, _, _ := ownership.Controller(obj)
	if kind, _ := p.Kinds().Find(owner); kind.Divided && p.firstTime("owner of "+resource) {
		p.Log().Error("A sharded object is controlled by another, and the UID key sends them to different replicas. "+
			"The owner's reconciler will miss it in a List, and a Get of it makes the replica receive every event of its type. Use bucket.ByOwner, which keeps children with their owners",
			"resource", resource, "namespace", obj.GetNamespace(), "name", obj.GetName(), "owner", owner.String())
	}
}
