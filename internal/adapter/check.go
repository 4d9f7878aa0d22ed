// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/apis"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

const ownFactory = "the program has a factory of its own under knative's key, or passes its own function to InformerFor"

// check finds set-ups that do not do what their author will expect.
func (p *Process) check() error {
	resources := sets.New[string]()
	for _, i := range p.Informers() {
		resources.Insert(i.Name())
	}
	covered := p.covered()
	fixed, whole, own := !p.Mode.Leased, covered.whole(), covered.ownNames()
	switch {
	case len(covered.factories) == 0:
		return errors.New("no sharded informer factory is imported, so every replica would cache everything: " +
			`import _ "github.com/knshard/knshard/injection/informers/factory", and the packages that injection-gen-shard wrote for your own types`)
	case fixed && len(own) > 0 && !p.checksKeys():
		return errors.New(ownFactory + ", so every shard would reconcile the keys of " + strings.Join(own, ", ") + ": " + unwrappedRemedy)
	case fixed && len(own) == 0 && resources.Len() == 0 && len(whole) > 0:
		return errors.New("the shard selector applies to no informer, so every shard would reconcile every key: " +
			"import a sharded factory for " + strings.Join(whole, ", "))
	}

	if fixed {
		p.Log().Info("Holding fixed ranges", "selector", p.Mode.Selector().String(), "resources", sets.List(resources))
	}
	p.Log().Info("Sharding informers", "key", p.Mode.Key, "sharded", sets.List(resources.Clone().Insert(covered.ducks...)),
		"whole", sets.List(sets.New(slices.Concat(covered.exempt, whole, covered.otherwiseWhole())...)))
	if fixed {
		p.settleFixed()
	}
	p.checkNamed(covered)
	if len(own) > 0 {
		p.Log().Warn("Some informers are cached whole, because "+ownFactory+". Such a factory is sharded only if its options are no more than a transform and resync periods", "informers", whole)
	} else if len(whole) > 0 {
		p.Log().Warn("Some informers have no sharded factory and are cached whole: import one for them (see injection-gen-shard). "+
			"In fixed mode, their events reach every shard's reconcilers unless those are wrapped in bucket.Controllers", "informers", whole)
	}
	if fixed && p.Mode.Key == hashrange.UID && resources.Len() > 1 {
		p.Log().Warn("The UID selector covers more than one type. Parents and children fall in different shards, "+
			"and a child's event can make a reconciler call ObserveDeletion for a live parent. Shard by namespace, "+
			"use lease mode with bucket.ByOwner, or keep the children whole with sharding.WithFullCache and wrap the controllers in bucket.Controllers and bucket.For",
			"resources", sets.List(resources))
	}
	return nil
}

// checkNamed warns of types that were named to less effect than their author will expect.
func (p *Process) checkNamed(covered coverage) {
	var sharded []runtime.Object
	for _, i := range p.Informers() {
		sharded = append(sharded, i.Source.Object)
	}
	if idle := p.Mode.Named.without(sharded); len(idle) > 0 {
		p.Log().Warn("Some types were named for sharding, and have no sharded informer: check their API versions, and import the sharded factories of their clientsets", "types", idle)
	}
	for option, named := range map[string]Types{"sharding.WithReadThrough": p.readThrough, "sharding.WithShareLists": p.shareLists} {
		named = maps.Clone(named)
		// The informers of a duck type are yet to be made.
		maps.DeleteFunc(named, func(t reflect.Type, _ bool) bool {
			return len(covered.ducks) > 0 && t.Implements(reflect.TypeFor[apis.Listable]())
		})
		if idle := named.without(sharded); len(idle) > 0 {
			p.Log().Warn(option+" names types that have no sharded informer, so it does nothing for them", "types", idle)
		}
	}
	switch {
	case len(p.readThrough) == 0 || p.Readers.Enabled():
	case p.Mode.Key == hashrange.UID:
		p.Log().Warn("Under a UID selector, sharding.WithReadThrough does nothing unless every key is checked: " + unwrappedRemedy)
	default:
		p.Log().Warn("sharding.WithReadThrough is set, and a hand-written reconciler that reads its own type through would reconcile other shards' keys: " + unwrappedRemedy)
	}
}
