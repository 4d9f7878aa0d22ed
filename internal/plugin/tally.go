// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
	"github.com/knshard/knshard/internal/pure/table"
)

// tally counts objects for a plan, under every shard key at once. It cannot know which
// kinds a controller reconciles, and takes them to be those that control other objects.
type tally struct {
	counts []*count
	// kinds are those of the resources, all as if they were reconciled.
	kinds ownership.Kinds
	// controls has the kinds that were seen to.
	controls map[schema.GroupKind]bool
}

// count is the part of a tally for one resource.
type count struct {
	resource
	selectors selectors
	// alwaysWhole and named are what --whole and --divide say of it.
	alwaysWhole, named bool

	total table.Load
	// children are the objects whose controlling owner is of a counted resource.
	children    int
	byNamespace map[string]table.Load
	// byOwner has each object once. asKeys has the children again, for if they are reconciled themselves.
	byUID, byOwner, asKeys []balance.Point
}

func newTally(resources []resource) *tally {
	t := &tally{controls: map[schema.GroupKind]bool{}}
	for _, r := range resources {
		t.counts = append(t.counts, &count{resource: r, byNamespace: map[string]table.Load{}})
		t.kinds = t.kinds.With(ownership.Kind{Group: r.kind.Group, Kind: r.kind.Kind, ClusterScoped: !r.namespaced, Reconciled: true, Divided: true})
	}
	return t
}

func (t *tally) add(c *count, obj metav1.Object, bytes int64) {
	load := table.Load{Objects: 1, Bytes: bytes}
	c.total = c.total.Plus(load)
	c.byNamespace[obj.GetNamespace()] = c.byNamespace[obj.GetNamespace()].Plus(load)
	owner, _, _ := ownership.Controller(obj)
	if _, counted := t.kinds.Find(owner); counted {
		c.children++
		t.controls[owner] = true
	}
	place := t.kinds.Place(c.kind, obj)
	c.byUID = append(c.byUID, balance.Point{Hash: hashrange.UID.Hash(obj), Load: load})
	c.byOwner = append(c.byOwner, balance.Point{Hash: place.Also, Load: load})
	if place.Hash != place.Also {
		c.asKeys = append(c.asKeys, balance.Point{Hash: place.Hash, Load: load})
	}
}

// divides reports whether a key divides a resource. Unless it is told, it takes the owner
// key to be for the first resource, and for those that are mostly tied to another by ownership.
func (t *tally) divides(key hashrange.Key, c *count) bool {
	switch {
	case c.alwaysWhole:
		return false
	case key == hashrange.Namespace:
		return c.namespaced
	case slices.ContainsFunc(t.counts, func(c *count) bool { return c.named }):
		return c.named
	}
	return key == hashrange.UID || c == t.counts[0] || t.controls[c.kind] || 2*c.children > c.total.Objects
}

// points returns what a key divides, and the bytes that it leaves whole.
func (t *tally) points(key hashrange.Key) (_ balance.Points, whole int64) {
	var points []balance.Point
	for _, c := range t.counts {
		switch {
		case !t.divides(key, c):
			whole += c.total.Bytes
		case key == hashrange.Namespace:
			for name, load := range c.byNamespace {
				points = append(points, balance.Point{Hash: hashrange.Hash(name), Load: load})
			}
		case key == hashrange.UID:
			points = append(points, c.byUID...)
		case t.controls[c.kind]:
			points = slices.Concat(points, c.byOwner, c.asKeys)
		default:
			points = append(points, c.byOwner...)
		}
	}
	return balance.Merge(points), whole
}

// namespaces returns what a key divides, by namespace.
func (t *tally) namespaces(key hashrange.Key) map[string]table.Load {
	loads := map[string]table.Load{}
	for _, c := range t.counts {
		if !t.divides(key, c) {
			continue
		}
		for name, load := range c.byNamespace {
			loads[name] = loads[name].Plus(load)
		}
	}
	return loads
}
