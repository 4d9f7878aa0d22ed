// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/test/internal/rig"
)

// Snapshot has the YAML of each object, without what differs between two stock runs.
type Snapshot map[string]string

// Snapshot returns the objects of the tenants, of the system namespace, and of no namespace.
func (c *Cluster) Snapshot() Snapshot {
	c.T.Helper()
	objs := map[types.UID]Object{}
	for kind := range c.stores {
		for _, obj := range c.List(kind) {
			if namespace := obj.GetNamespace(); namespace == "" || namespace == System || slices.Contains(c.Tenants, namespace) {
				objs[obj.GetUID()] = obj
			}
		}
	}
	aliases := aliasesOf(objs)
	snapshot := Snapshot{}
	for _, obj := range objs {
		text, err := yaml.Marshal(normalised(obj, aliases).Object)
		rig.Check(c.T, err)
		// Objects that share an alias are joined, so that one too many shows.
		snapshot[aliases.Replace(obj.Key())] += uid.ReplaceAllString(aliases.Replace(string(text)), "uid-of-a-deleted-object")
	}
	return snapshot
}

// Differences describes each object that is not as in want.
func (s Snapshot) Differences(want Snapshot) (differences []string) {
	both := maps.Clone(s)
	maps.Copy(both, want)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		switch {
		case s[key] == want[key]:
		case s[key] == "":
			differences = append(differences, key+" is missing")
		case want[key] == "":
			differences = append(differences, key+" should not exist")
		default:
			differences = append(differences, fmt.Sprintf("%s (-want +got):\n%s", key, gocmp.Diff(want[key], s[key])))
		}
	}
	return differences
}

var (
	uid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	md5 = regexp.MustCompile(`[0-9a-f]{32}`)
)

// aliasesOf replaces UIDs, and the names that Eventing derives from them, with what they stand for.
func aliasesOf(objs map[types.UID]Object) *strings.Replacer {
	var pairs []string
	for id, obj := range objs {
		name := stableName(obj, objs)
		if name != obj.GetName() {
			pairs = append(pairs, obj.GetName(), name)
		}
		pairs = append(pairs, string(id), fmt.Sprintf("uid-of-%s-%s-%s", obj.GetKind(), obj.GetNamespace(), name))
	}
	return strings.NewReplacer(pairs...)
}

func stableName(obj Object, objs map[types.UID]Object) string {
	ref := metav1.GetControllerOf(obj)
	if ref == nil || !uid.MatchString(obj.GetName()) && !md5.MatchString(obj.GetName()) {
		return obj.GetName()
	}
	name := ref.Name
	if owner, found := objs[ref.UID]; found {
		name = stableName(owner, objs)
	}
	return fmt.Sprintf("%s-of-%s-%s", obj.GetKind(), ref.Kind, name)
}

// normalised returns a copy without the fields that depend on the server, on time or on chance.
func normalised(original Object, aliases *strings.Replacer) Object {
	obj := Object{original.DeepCopy()}
	// How many writes it took to reach a spec varies, so only the status's lag is compared.
	if observed := obj.Number("status", "observedGeneration"); observed != 0 {
		obj.Object["generationsBehind"] = obj.GetGeneration() - observed
	}
	unstructured.RemoveNestedField(obj.Object, "status", "observedGeneration")
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	for _, condition := range obj.Items("status", "conditions") {
		delete(condition.Object, "lastTransitionTime")
	}
	// The server allots these at random.
	unstructured.RemoveNestedField(obj.Object, "spec", "clusterIP")
	unstructured.RemoveNestedField(obj.Object, "spec", "clusterIPs")
	// Each run makes its own keys and certificates, and has its own ports.
	if obj.GetKind() == "Secret" {
		data, _, _ := unstructured.NestedStringMap(obj.Object, "data")
		obj.Object["data"] = slices.Sorted(maps.Keys(data))
	}
	for _, hook := range obj.Items("webhooks") {
		unstructured.RemoveNestedField(hook.Object, "clientConfig", "caBundle")
		unstructured.RemoveNestedField(hook.Object, "clientConfig", "service", "port")
	}
	// Subjects are in the order of a Go map, and subscribers in that of their arrival.
	for _, path := range [][]string{{"subjects"}, {"spec", "subscribers"}, {"status", "subscribers"}} {
		field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
		list, _ := field.([]any)
		slices.SortFunc(list, func(a, b any) int { return cmp.Compare(identity(a, aliases), identity(b, aliases)) })
	}
	return obj
}

// identity names a subject or a subscriber.
func identity(item any, aliases *strings.Replacer) string {
	fields, _ := item.(map[string]any)
	return aliases.Replace(fmt.Sprint(fields["uid"], fields["namespace"], fields["name"]))
}
