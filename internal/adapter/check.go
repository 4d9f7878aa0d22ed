// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/apis"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

const ownFactory = "the program has a factory of its own under knative's key, or passes its own function to InformerFor"

// check finds set-ups that do not do what their author will expect.
func check(p *Parts) error {
	r := p.Replica
	resources := sets.New[string]()
	for _, i := range r.Informers.All() {
		resources.Insert(i.Name())
	}
	covered := p.Coverage.now()
	whole := covered.whole()
	own := covered.ownNames()
	fixed := !r.Leased
	strays := p.Wrapping.settle()
	switch {
	case len(covered.factories) == 0:
		return errors.New("no sharded informer factory is imported, so every replica would cache everything: " +
			`import _ "github.com/knshard/knshard/injection/informers/factory", and the packages that injection-gen-shard wrote for your own types`)
	case fixed && len(own) > 0 && !r.Readers.Enabled():
		return errors.New(ownFactory + ", so every shard would reconcile the keys of " + strings.Join(own, ", ") + ": " + unwrappedRemedy)
	case fixed && len(own) == 0 && resources.Len() == 0 && len(whole) > 0:
		return errors.New("the shard selector applies to no informer, so every shard would reconcile every key: " +
			"import a sharded factory for " + strings.Join(whole, ", "))
	}

	if fixed {
		r.Log.Info("Holding fixed ranges", "selector", r.Selector().String(), "resources", sets.List(resources))
	}
	r.Log.Info("Sharding informers", "key", r.Key, "sharded", sets.List(resources.Clone().Insert(covered.ducks...)),
		"whole", sets.List(sets.New(slices.Concat(covered.exempt, whole, covered.otherwiseWhole())...)))
	if len(strays) > 0 {
		r.Log.Warn("Event handlers were added outside a wrapped constructor, and might reconcile other shards' keys. So reads outside the share get no answer: "+unwrappedRemedy,
			"resources", strays)
	}
	checkNamed(r, covered)
	if len(own) > 0 {
		r.Log.Warn("Some informers are cached whole, because "+ownFactory+". Such a factory is sharded only if its options are no more than a transform and resync periods", "informers", whole)
	} else if len(whole) > 0 {
		r.Log.Warn("Some informers have no sharded factory and are cached whole: import one for them (see injection-gen-shard). "+
			"In fixed mode, their events reach every shard's reconcilers unless those are wrapped in bucket.Controllers", "informers", whole)
	}
	if fixed && r.Key == hashrange.UID && resources.Len() > 1 {
		r.Log.Warn("The UID selector covers more than one type. Parents and children fall in different shards, "+
			"and a child's event can make a reconciler call ObserveDeletion for a live parent. Shard by namespace, "+
			"use lease mode with bucket.ByOwner, or keep the children whole with sharding.WithFullCache and wrap the controllers in bucket.Controllers and bucket.For",
			"resources", sets.List(resources))
	}
	return nil
}

// checkNamed warns of types that were named to less effect than their author will expect.
func checkNamed(r *replica.Replica, covered coverage) {
	sharded := replica.Types{}
	for _, i := range r.Informers.All() {
		sharded[replica.TypeOf(i.Source.Object)] = true
	}
	if idle := namesWithout(r.Named, sharded); len(idle) > 0 {
		r.Log.Warn("Some types were named for sharding, and have no sharded informer: check their API versions, and import the sharded factories of their clientsets", "types", idle)
	}
	for option, named := range map[string]replica.Types{"sharding.WithReadThrough": r.ReadThrough, "sharding.WithShareLists": r.ShareLists} {
		named = maps.Clone(named)
		// The informers of a duck type are yet to be made.
		maps.DeleteFunc(named, func(t replica.Type, _ bool) bool {
			return len(covered.ducks) > 0 && t.Go != nil && t.Go.Implements(reflect.TypeFor[apis.Listable]())
		})
		if idle := namesWithout(named, sharded); len(idle) > 0 {
			r.Log.Warn(option+" names types that have no sharded informer, so it does nothing for them", "types", idle)
		}
	}
	switch {
	case len(r.ReadThrough) == 0 || r.Readers.Enabled():
	case r.Key == hashrange.UID:
		r.Log.Warn("Under a UID selector, sharding.WithReadThrough does nothing unless every key is checked: " + unwrappedRemedy)
	default:
		r.Log.Warn("sharding.WithReadThrough is set, and a hand-written reconciler that reads its own type through would reconcile other shards' keys: " + unwrappedRemedy)
	}
}

func namesWithout(all, except replica.Types) (names []string) {
	for t := range all {
		if !except[t] {
			names = append(names, fmt.Sprint(t.Go))
		}
	}
	slices.Sort(names)
	return names
}
