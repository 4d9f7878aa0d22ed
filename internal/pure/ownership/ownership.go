// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package ownership places objects. Only the shard key "owner" makes that hard.
//
// Under it, a reconcile key is hashed by its name, so it has one replica whether or not
// its object exists. That replica needs the object, and the object's children.
// So an object is cached at up to two hashes: its own name's if a controller
// reconciles its kind, and the name's of its controlling owner. Each step needs
// only the object itself, so it does not matter how deep ownership goes, which
// object arrives first, or whether the owner still exists.
package ownership

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Kind is what a program does with one kind of object. Bucket Leases store it.
type Kind struct {
	Group         string `json:"group,omitempty"`
	Kind          string `json:"kind"`
	ClusterScoped bool   `json:"clusterScoped,omitempty"`
	// Reconciled is set if it is the primary type of a controller.
	Reconciled bool `json:"reconciled,omitempty"`
	// Divided is set if it has a sharded informer.
	Divided bool `json:"divided,omitempty"`
	// ByName is set, under the UID key, if it is reconciled and whole.
	ByName bool `json:"byName,omitempty"`
}

// GroupKind returns the Kind's name.
func (k Kind) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.Group, Kind: k.Kind}
}

// Kinds are the kinds that a program reconciles or divides. No method changes them.
type Kinds []Kind

// With returns the Kinds with k too. If k's kind is there, its roles are added.
func (ks Kinds) With(k Kind) Kinds {
	old, _ := ks.Find(k.GroupKind())
	k.Reconciled = k.Reconciled || old.Reconciled
	k.Divided = k.Divided || old.Divided
	k.ByName = k.ByName || old.ByName
	return append(slices.DeleteFunc(slices.Clone(ks), func(other Kind) bool { return other == old }), k)
}

// Find returns the Kind of that name.
func (ks Kinds) Find(name schema.GroupKind) (Kind, bool) {
	for _, k := range ks {
		if k.GroupKind() == name {
			return k, true
		}
	}
	return Kind{}, false
}

// Controller returns the kind and the name of obj's controlling owner, if it has one.
func Controller(obj metav1.Object) (kind schema.GroupKind, name string, ok bool) {
	ref := metav1.GetControllerOfNoCopy(obj)
	if ref == nil {
		return kind, "", false
	}
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), ref.Name, true
}

// Locate returns where obj, which is of that kind, belongs under any shard key.
func (ks Kinds) Locate(key hashrange.Key, kind Kind, obj metav1.Object) hashrange.Place {
	switch {
	case key == hashrange.Owner:
		return ks.Place(kind.GroupKind(), obj)
	case kind.ByName:
		return hashrange.At(key.HashKey(obj.GetNamespace(), obj.GetName()))
	}
	return hashrange.At(key.Hash(obj))
}

// Place is Locate for the owner key. It does not allocate.
func (ks Kinds) Place(kind schema.GroupKind, obj metav1.Object) hashrange.Place {
	own := hashrange.Owner.Hash(obj)
	ownerKind, ownerName, owned := Controller(obj)
	owner, followed := ks.Find(ownerKind)
	if !owned || !followed {
		return hashrange.At(own)
	}
	namespace := obj.GetNamespace()
	if owner.ClusterScoped {
		namespace = ""
	}
	owners := hashrange.HashName(namespace, ownerName)
	if k, _ := ks.Find(kind); k.Reconciled {
		return hashrange.Place{Hash: own, Also: owners}
	}
	return hashrange.At(owners)
}
