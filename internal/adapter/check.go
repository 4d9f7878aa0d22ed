// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"errors"
	"maps"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"

	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/internal/hashrange"
)

// coverage records which informers the sharded factories could have made.
type coverage struct {
	factories []factory
	// unknown are types that a sharded factory was asked for, but not generated for.
	unknown []string
	// exempt are the resources that a sharded factory was asked for, and left whole.
	exempt []string
	// ducks are the resources whose duck informers will be sharded once they start.
	ducks []string
	// wrapped is set if any controller is.
	wrapped bool
}

// factory names a stock factory by the package that injection-gen wrote.
type factory struct {
	injectionPackage string
	filtered         bool
}

// Replaces records that a sharded factory has replaced a stock one.
func (p *Process) Replaces(injectionPackage string, filtered bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.coverage.factories = append(p.coverage.factories, factory{injectionPackage, filtered})
}

// Unknown records a type that stays whole because no code was generated for it.
func (p *Process) Unknown(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.coverage.unknown = append(p.coverage.unknown, name)
}

// Exempt records a resource whose informer stays whole by the mode's rules.
func (p *Process) Exempt(resource string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.coverage.exempt = append(p.coverage.exempt, resource)
}

// ShardsDucks records the resources whose duck informers are sharded.
func (p *Process) ShardsDucks(resources []schema.GroupResource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range resources {
		p.coverage.ducks = append(p.coverage.ducks, "ducks of "+r.String())
	}
}

// Wrapped records that a controller is wrapped.
func (p *Process) Wrapped() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.coverage.wrapped = true
}

// check finds set-ups that do not do what their author will expect.
func (p *Process) check() error {
	resources := sets.New[string]()
	for _, i := range p.Informers() {
		resources.Insert(i.Name())
	}
	p.mu.Lock()
	covered := p.coverage
	p.mu.Unlock()

	fixed, whole := !p.Mode.Leased, covered.whole()
	switch {
	case len(covered.factories) == 0:
		return errors.New("no sharded informer factory is imported, so every replica would cache everything: " +
			`import _ "github.com/knshard/knshard/injection/informers/factory", and the packages that injection-gen-shard wrote for your own types`)
	case fixed && resources.Len() == 0 && len(whole) > 0:
		return errors.New("the shard selector applies to no informer, so every shard would reconcile every key: " +
			"import a sharded factory for " + strings.Join(whole, ", "))
	}

	if fixed {
		p.Log().Infow("Holding fixed ranges", "selector", p.Mode.Selector().String(), "resources", sets.List(resources))
	}
	p.Log().Infow("Sharding informers", "key", p.Mode.Key, "sharded", sets.List(resources.Clone().Insert(covered.ducks...)),
		"whole", sets.List(sets.New(slices.Concat(covered.exempt, whole, covered.otherwiseWhole())...)))
	p.checkNamed(covered)
	if len(whole) > 0 {
		p.Log().Warnw("Some informers have no sharded factory and are cached whole: import one for them (see injection-gen-shard). "+
			"In fixed mode, their events reach every shard's reconcilers unless those are wrapped in bucket.Controllers", "informers", whole)
	}
	if fixed && p.Mode.Key == hashrange.UID && resources.Len() > 1 {
		p.Log().Warnw("The UID selector covers more than one type. Parents and children fall in different shards, "+
			"and a child's event can make a reconciler call ObserveDeletion for a live parent. Shard by namespace, "+
			"use lease mode with bucket.ByOwner, or keep the children whole with sharding.WithFullCache and wrap the controllers in bucket.Controllers and bucket.For",
			"resources", sets.List(resources))
	}
	return nil
}

// checkNamed warns of types that were named to less effect than their author will expect.
func (p *Process) checkNamed(covered coverage) {
	var sharded []k8sruntime.Object
	for _, i := range p.Informers() {
		sharded = append(sharded, i.Source.Object)
	}
	if idle := p.Mode.Named.without(sharded); len(idle) > 0 {
		p.Log().Warnw("Some types were named for sharding, and have no sharded informer: check their API versions, and import the sharded factories of their clientsets", "types", idle)
	}
	readThrough := maps.Clone(p.readThrough)
	// The informers of a duck type are yet to be made.
	maps.DeleteFunc(readThrough, func(t reflect.Type, _ bool) bool {
		return len(covered.ducks) > 0 && t.Implements(reflect.TypeFor[apis.Listable]())
	})
	if idle := readThrough.without(sharded); len(idle) > 0 {
		p.Log().Warnw("sharding.WithReadThrough names types that have no sharded informer, so it does nothing for them", "types", idle)
	}
	switch {
	case len(p.readThrough) == 0:
	case p.Mode.Key == hashrange.UID:
		p.Log().Warn("sharding.WithReadThrough does nothing under the UID key, where a lister cannot tell what another replica holds: use bucket.ByOwner, or keep the types whole")
	case p.Mode.Key == hashrange.Owner:
		p.Log().Info("Under the owner key a lister's Get is read through, and its List returns this replica's share")
	case !p.Mode.Leased && !covered.wrapped:
		p.Log().Warn("sharding.WithReadThrough is set, and no controller is wrapped in bucket.Controllers. A hand-written reconciler that reads its own type through would reconcile other shards' keys")
	}
}

// These match the functions that injection-gen writes for a type, a factory and a
// client. With --disable-informer-init it exports the first, for the program to register.
var (
	stockInjector = regexp.MustCompile(`^((.+)/informers/[^/]+/[^/]+/[^/]+?(/filtered)?)\.[wW]ithInformer$`)
	stockFactory  = regexp.MustCompile(`^((.+)/informers/factory(/filtered)?)\.withInformerFactory$`)
	stockClient   = regexp.MustCompile(`^(.+)/client\.withClientFromConfig$`)
)

const namespacedKube = "knative.dev/pkg/injection/clients/namespacedkube"

func match[F any](pattern *regexp.Regexp, injectors []F) (matches [][]string) {
	for _, f := range injectors {
		if m := pattern.FindStringSubmatch(runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name()); m != nil {
			matches = append(matches, m)
		}
	}
	return matches
}

// otherwiseWhole names what no warning is due for: the factories that were not
// replaced, which may never be asked for anything, and what is whole by design.
func (c coverage) otherwiseWhole() (names []string) {
	// Sharded factories have the same names, and no client beside them.
	stock := sets.New[string]()
	for _, m := range match(stockClient, injection.Default.GetClients()) {
		stock.Insert(m[1])
	}
	for _, m := range match(stockFactory, injection.Default.GetInformerFactories()) {
		if stock.Has(m[2]) && !slices.Contains(c.factories, factory{m[2], m[3] != ""}) {
			names = append(names, "all from "+m[1])
		}
	}
	for _, m := range match(stockInjector, injection.Default.GetInformers()) {
		if m[2] == namespacedKube {
			names = append(names, m[1])
		}
	}
	if len(injection.Default.GetDucks()) > 0 {
		names = append(names, "all ducks that sharding.WithShardedDucks does not name")
	}
	return names
}

// whole names the informers that are not sharded for want of an import. The
// injectors' names are all that knative's registry can tell about them.
func (c coverage) whole() []string {
	replaced := sets.New(c.factories...).Insert(factory{injectionPackage: namespacedKube})
	whole := sets.New(c.unknown...)
	for _, m := range slices.Concat(match(stockInjector, injection.Default.GetInformers()), match(stockInjector, injection.Default.GetFilteredInformers())) {
		if !replaced.Has(factory{m[2], m[3] != ""}) {
			whole.Insert(m[1])
		}
	}
	return sets.List(whole)
}
