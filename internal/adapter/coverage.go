// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"fmt"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// wholeByDesign are the injection packages that no sharded factory would make a difference to.
	wholeByDesign []string
}

func newCoverage(m *Mode) coverage {
	if m.Leased && m.Key == hashrange.Namespace {
		return coverage{wholeByDesign: []string{namespacedKube, apiExtensions}}
	}
	return coverage{wholeByDesign: []string{namespacedKube}}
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

// These match the functions that injection-gen writes for a type, a factory and a
// client. With --disable-informer-init it exports the first, for the program to register.
var (
	stockInjector = regexp.MustCompile(`^((.+)/informers/[^/]+/[^/]+/[^/]+?(/filtered)?)\.[wW]ithInformer$`)
	stockFactory  = regexp.MustCompile(`^((.+)/informers/factory(/filtered)?)\.withInformerFactory$`)
	stockClient   = regexp.MustCompile(`^(.+)/client\.withClientFromConfig$`)
)

const (
	namespacedKube = "knative.dev/pkg/injection/clients/namespacedkube"
	// apiExtensions has only CustomResourceDefinitions, which are cluster-scoped.
	apiExtensions = "knative.dev/pkg/client/injection/apiextensions"
)

func match[F any](pattern *regexp.Regexp, injectors []F) (matches [][]string) {
	for _, f := range injectors {
		if m := pattern.FindStringSubmatch(runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name()); m != nil {
			matches = append(matches, m)
		}
	}
	return matches
}

// maxWhole bounds the names that Whole returns, which go into every renewal.
const maxWhole = 16

// Whole names, briefly, the informers that the program uses and does not divide.
func (p *Process) Whole() []string {
	p.mu.Lock()
	c := p.coverage
	p.mu.Unlock()
	whole := sets.New(c.exempt...)
	for _, name := range c.whole() {
		// What follows is the group, the version and the type.
		if _, short, ok := strings.Cut(name, "/informers/"); ok {
			name = short
		}
		whole.Insert(name)
	}
	names := sets.List(whole)
	if more := len(names) - maxWhole; more > 0 {
		names = append(names[:maxWhole], fmt.Sprint(more, " more"))
	}
	if len(injection.Default.GetDucks()) > 0 {
		names = append(names, map[bool]string{false: "duck types", true: "other duck types"}[len(c.ducks) > 0])
	}
	return names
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
		if slices.Contains(c.wholeByDesign, m[2]) {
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
	replaced := sets.New(c.factories...)
	whole := sets.New(c.unknown...)
	for _, m := range slices.Concat(match(stockInjector, injection.Default.GetInformers()), match(stockInjector, injection.Default.GetFilteredInformers())) {
		if !replaced.Has(factory{m[2], m[3] != ""}) && !slices.Contains(c.wholeByDesign, m[2]) {
			whole.Insert(m[1])
		}
	}
	return sets.List(whole)
}
