// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"errors"
	"reflect"
	"regexp"
	"runtime"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/internal/hashrange"
)

// coverage records which informers the sharded factories could have made.
type coverage struct {
	factories []factory
	// unknown are types that a sharded factory was asked for, but not generated for.
	unknown []string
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
	if len(whole) > 0 {
		p.Log().Warnw("Some informers have no sharded factory and are cached whole: import one for them (see injection-gen-shard). "+
			"In fixed mode, their events reach every shard's reconcilers unless those are wrapped in bucket.Controllers", "informers", whole)
	}
	if fixed && p.Mode.Key == hashrange.UID && resources.Len() > 1 {
		p.Log().Warnw("The UID selector covers more than one type. Parents and children fall in different shards, "+
			"and a child's event can make a reconciler call ObserveDeletion for a live parent. Shard by namespace, "+
			"or keep the children whole with sharding.WithFullCache and wrap the controllers in bucket.Controllers and bucket.For",
			"resources", sets.List(resources))
	}
	return nil
}

// stockInjector matches the functions that injection-gen registers for a type.
var stockInjector = regexp.MustCompile(`^((.+)/informers/[^/]+/[^/]+/[^/]+?(/filtered)?)\.withInformer$`)

// whole names the informers that are not sharded for want of an import. The
// injectors' names are all that knative's registry can tell about them.
func (c coverage) whole() []string {
	var injectors []reflect.Value
	for _, f := range injection.Default.GetInformers() {
		injectors = append(injectors, reflect.ValueOf(f))
	}
	for _, f := range injection.Default.GetFilteredInformers() {
		injectors = append(injectors, reflect.ValueOf(f))
	}
	replaced := sets.New(c.factories...).Insert(factory{injectionPackage: "knative.dev/pkg/injection/clients/namespacedkube"})
	whole := sets.New(c.unknown...)
	for _, f := range injectors {
		m := stockInjector.FindStringSubmatch(runtime.FuncForPC(f.Pointer()).Name())
		if m != nil && !replaced.Has(factory{m[2], m[3] != ""}) {
			whole.Insert(m[1])
		}
	}
	return sets.List(whole)
}
