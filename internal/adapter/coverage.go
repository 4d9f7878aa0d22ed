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

	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/injection"
)

// coverage says which informers the sharded factories could have made.
type coverage struct {
	factories []FactoryKind
	// foreign are those of them whose place the program's own factory has. Only Coverage.now sets it.
	foreign []FactoryKind
	// own are types whose informers the program has made with a function of its own.
	own []string
	// unknown are types that a sharded factory was asked for, but not generated for.
	unknown []string
	// exempt are the resources that a sharded factory was asked for, and left whole.
	exempt []string
	// ducks are the resources whose duck informers will be sharded once they start.
	ducks []string
	// wholeByDesign are the injection packages that no sharded factory would make a difference to.
	wholeByDesign []string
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

// NameOf returns the full name of a function.
func NameOf[F any](function F) string {
	return runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
}

// kindOfMatch is for a match of stockInjector or stockFactory.
func kindOfMatch(m []string) FactoryKind {
	return FactoryKind{m[2], m[3] != ""}
}

// usesDucks passes over the sharded factories, which register themselves as ducks too.
func usesDucks() bool {
	return slices.ContainsFunc(injection.Default.GetDucks(), func(inject injection.DuckFactoryInjector) bool {
		return !strings.HasSuffix(NameOf(inject), ".withInformerFactory")
	})
}

func match[F any](pattern *regexp.Regexp, injectors []F) (matches [][]string) {
	for _, f := range injectors {
		if m := pattern.FindStringSubmatch(NameOf(f)); m != nil {
			matches = append(matches, m)
		}
	}
	return matches
}

// maxWhole bounds the names that Whole returns, which go into every renewal.
const maxWhole = 16

// Whole names, briefly, the informers that the program uses and does not divide.
func (c *Coverage) Whole() []string {
	now := c.now()
	whole := sets.New(now.exempt...)
	for _, name := range now.whole() {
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
	if usesDucks() {
		names = append(names, map[bool]string{false: "duck types", true: "other duck types"}[len(now.ducks) > 0])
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
		if stock.Has(m[2]) && !slices.Contains(c.factories, kindOfMatch(m)) {
			names = append(names, "all from "+m[1])
		}
	}
	for _, m := range match(stockInjector, injection.Default.GetInformers()) {
		if slices.Contains(c.wholeByDesign, m[2]) {
			names = append(names, m[1])
		}
	}
	if usesDucks() {
		names = append(names, "all ducks that sharding.WithShardedDucks does not name")
	}
	return names
}

// ownNames names what is whole because the program has made it itself.
func (c coverage) ownNames() []string {
	names := slices.Clone(c.own)
	for _, kind := range c.foreign {
		names = append(names, "all from the program's own factory for "+kind.InjectionPackage)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// whole names the informers that are not sharded for want of an import, or are the program's own. The
// injectors' names are all that knative's registry can tell about them.
func (c coverage) whole() []string {
	replaced := sets.New(c.factories...).Delete(c.foreign...)
	whole := sets.New(c.unknown...).Insert(c.ownNames()...)
	for _, m := range slices.Concat(match(stockInjector, injection.Default.GetInformers()), match(stockInjector, injection.Default.GetFilteredInformers())) {
		if !replaced.Has(kindOfMatch(m)) && !slices.Contains(c.wholeByDesign, m[2]) {
			whole.Insert(m[1])
		}
	}
	return sets.List(whole)
}
