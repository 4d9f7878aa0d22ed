// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
)

// tally counts objects for a plan. It cannot know which kinds a controller
// reconciles, and takes them to be those that control other objects.
type tally struct {
	key hashrange.Key
	// kinds are those of the resources, all as if they were reconciled.
	kinds ownership.Kinds

	objects, children int
	byNamespace       map[string]int
	weights           map[uint64]int
	// controls has the kinds that were seen to, and own the weights that a kind adds if it does.
	controls map[schema.GroupKind]bool
	own      map[schema.GroupKind][]uint64
}

func newTally(key hashrange.Key, resources []resource) *tally {
	t := &tally{
		key: key, byNamespace: map[string]int{}, weights: map[uint64]int{},
		controls: map[schema.GroupKind]bool{}, own: map[schema.GroupKind][]uint64{},
	}
	for _, r := range resources {
		t.kinds = t.kinds.With(ownership.Kind{Group: r.kind.Group, Kind: r.kind.Kind, ClusterScoped: !r.namespaced, Reconciled: true, Divided: true})
	}
	return t
}

func (t *tally) add(kind schema.GroupKind, obj metav1.Object) {
	t.objects++
	t.byNamespace[obj.GetNamespace()]++
	owner, _, _ := ownership.Controller(obj)
	if _, counted := t.kinds.Find(owner); counted {
		t.children++
		t.controls[owner] = true
	}
	if t.key != hashrange.Owner {
		t.weights[t.key.Hash(obj)]++
		return
	}
	place := t.kinds.Place(kind, obj)
	if t.weights[place.Also]++; place.Hash != place.Also {
		t.own[kind] = append(t.own[kind], place.Hash)
	}
}

// points ends the count.
func (t *tally) points() balance.Points {
	for kind := range t.controls {
		for _, hash := range t.own[kind] {
			t.weights[hash]++
		}
	}
	return balance.NewPoints(t.weights)
}
