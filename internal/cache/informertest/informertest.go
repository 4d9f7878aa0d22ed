// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package informertest holds a sharded informer that owns everything to a stock one.
// Each scenario runs against both, and what they were seen to do must be the same.
package informertest

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// Setup returns a new factory, and a client of its server. That has no Secret, and does not serve Ingresses in v1beta1.
type Setup func(t *testing.T, sharded bool) (informers.SharedInformerFactory, kubernetes.Interface)

// Compare runs every scenario. within runs one side of one, as synctest.Test does.
func Compare(t *testing.T, setup Setup, within func(*testing.T, func(*testing.T))) {
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		t.Run(name, func(t *testing.T) {
			seen := map[bool][]string{}
			for _, sharded := range []bool{false, true} {
				within(t, func(t *testing.T) {
					w := newWorld(t, setup, sharded)
					scenarios[name].play(w)
					seen[sharded] = w.seen
				})
			}
			if diff := gocmp.Diff(seen[false], seen[true]); diff != "" || len(seen[false]) == 0 {
				t.Errorf("they differ (-stock +sharded):\n%s", diff)
			}
		})
	}
}

// UnderEachGate runs test as it is, and then with each of client-go's feature gates flipped that can be. Nothing may run beside it.
func UnderEachGate(t *testing.T, test func(*testing.T)) {
	t.Run("defaults", test)
	all := gates{}
	_ = features.AddFeaturesToExistingFeatureGates(all) // gates.Add does not fail.
	for _, gate := range slices.SortedFunc(maps.Keys(all), cmp.Compare) {
		if !all[gate].LockToDefault {
			t.Run(string(gate), func(t *testing.T) {
				featurestesting.SetFeatureDuringTest(t, gate, !all[gate].Default)
				test(t)
			})
		}
	}
}

type gates map[features.Feature]features.FeatureSpec

func (g gates) Add(specs map[features.Feature]features.FeatureSpec) error {
	maps.Copy(g, specs)
	return nil
}

// Untried names the methods of client-go's interfaces that no scenario calls, apart from the factory's groups.
func Untried() (methods []string) {
	// A sharded informer refuses a second selector, which its own tests show.
	tried := []string{"SetShardSelector"}
	for _, s := range scenarios {
		tried = append(tried, s.methods...)
	}
	for _, t := range []reflect.Type{
		reflect.TypeFor[cache.SharedIndexInformer](), reflect.TypeFor[cache.Indexer](),
		reflect.TypeFor[cache.ResourceEventHandlerRegistration](), reflect.TypeFor[informers.SharedInformerFactory](),
	} {
		for m := range t.Methods() {
			isGroup := m.Type.NumOut() == 1 && m.Type.Out(0).Name() == "Interface"
			if !isGroup && !slices.Contains(tried, m.Name) {
				methods = append(methods, t.Name()+"."+m.Name)
			}
		}
	}
	return methods
}
