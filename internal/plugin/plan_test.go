// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// lopsided has 1,000 runs of 10 kB, each with a Pod of 10 kB, 300 Secrets of 1 MB and 10 Nodes of 1 MB.
// The arguments are how many namespaces the runs and the Secrets are in.
func lopsided(ofRuns, ofSecrets int) *tally {
	t := newTally([]resource{
		{name: "runs", kind: schema.GroupKind{Kind: "Run"}, namespaced: true},
		{name: "pods", kind: schema.GroupKind{Kind: "Pod"}, namespaced: true},
		{name: "secrets", kind: schema.GroupKind{Kind: "Secret"}, namespaced: true},
		{name: "nodes", kind: schema.GroupKind{Kind: "Node"}},
	})
	object := func(i, namespaces int) *metav1.ObjectMeta {
		return &metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i%namespaces), Name: fmt.Sprint(i)}
	}
	for i := range 1000 {
		run, pod := object(i, ofRuns), object(i, ofRuns)
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Run", Name: run.Name, Controller: new(true)}}
		t.add(t.counts[0], run, 10e3)
		t.add(t.counts[1], pod, 10e3)
	}
	for i := range 300 {
		t.add(t.counts[2], object(i, ofSecrets), 1e6)
	}
	for i := range 10 {
		t.add(t.counts[3], &metav1.ObjectMeta{Name: fmt.Sprint(i)}, 1e6)
	}
	return t
}

func TestPlanAdvises(t *testing.T) {
	type outcome struct {
		Whole, TooBig, Limit string
		Advice               advice
	}
	const byNamespace, byOwner = hashrange.Namespace, hashrange.Owner
	for name, tc := range map[string]struct {
		ofRuns, ofSecrets int
		key               hashrange.Key
		change            func(*tally)
		want              outcome
	}{
		"all is spread":            {100, 100, byNamespace, nil, outcome{"nodes", "", "336Mi", advice{byNamespace, "336Mi"}}},
		"the runs are together":    {1, 100, byNamespace, nil, outcome{"nodes", "", "336Mi", advice{byOwner, "688Mi"}}},
		"the Secrets are together": {100, 1, byNamespace, nil, outcome{"nodes", "team-0", "704Mi", advice{byNamespace, "704Mi"}}},
		"by owner":                 {1, 100, byOwner, nil, outcome{"secrets nodes", "", "688Mi", advice{byOwner, "688Mi"}}},
		"--divide": {
			1, 100, byOwner, func(t *tally) { t.counts[0].named, t.counts[2].named = true, true }, outcome{"pods nodes", "", "336Mi", advice{byOwner, "336Mi"}},
		},
		"--whole": {
			100, 100, byNamespace, func(t *tally) { t.counts[2].alwaysWhole = true }, outcome{"secrets nodes", "", "688Mi", advice{byNamespace, "688Mi"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			counts := lopsided(tc.ofRuns, tc.ofSecrets)
			if tc.change != nil {
				tc.change(counts)
			}
			p := newPlan(counts, tc.key, 4)
			var whole, big []string
			for _, c := range p.Counts {
				if c.Whole {
					whole = append(whole, c.Resource)
				}
			}
			for _, ns := range p.TooBig {
				big = append(big, ns.Name)
			}
			if diff := cmp.Diff(tc.want, outcome{strings.Join(whole, " "), strings.Join(big, " "), p.MemoryLimit, p.Advice}); diff != "" {
				t.Errorf("the plan (-want +got):\n%s", diff)
			}
			if text := render(t, p, ""); !strings.Contains(text, "memory limit of "+tc.want.Advice.MemoryLimit) {
				t.Errorf("the text lacks the advice:\n%s", text)
			}
		})
	}
}

func TestPlanHasSelectorsForEverything(t *testing.T) {
	var all hashrange.Set
	for _, text := range newPlan(lopsided(2, 1), hashrange.Namespace, 5).names() {
		s, err := hashrange.Parse(text)
		if err != nil || all.Overlaps(s.Ranges) {
			t.Fatalf("%q is invalid, or overlaps another: %v", text, err)
		}
		all = all.Union(s.Ranges)
	}
	if !all.Equal(hashrange.All()) {
		t.Errorf("the selectors cover only %v", all)
	}
}
