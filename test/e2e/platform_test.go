// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	upstream "k8s.io/apiserver/pkg/sharding"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/protocol/leasetest"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/test/internal/rig"
	fleetv1alpha1 "github.com/knshard/knshard/test/sample/apis/fleet/v1alpha1"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// TestWhatTheServerDoes pins the facts that the library relies on.
func TestWhatTheServerDoes(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c, ctx, on := rig.Start(t, rig.Options{Gate: gate}), t.Context(), gate == rig.GateOn
		leasetest.Contract(t, c.Leases())
		fact := func(what string, holds bool) {
			t.Helper()
			if !holds {
				t.Error("it is no longer so that", what)
			}
		}
		sharded := func(ranges hashrange.Set) metav1.ListOptions {
			return metav1.ListOptions{ShardSelector: hashrange.Selector{Key: hashrange.Namespace, Ranges: ranges}.String()}
		}

		leases, err := c.Leases().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=none", ShardSelector: selector(t, sharding.UIDKey, 0, 1)})
		fact("an empty list of Leases has shardInfo exactly when the gate is on", err == nil && (leases.ShardInfo != nil) == on)
		_, err = c.Leases().List(ctx, metav1.ListOptions{ShardSelector: "shardRange(object.metadata.uid, '0x0', '0x1')"})
		fact("short bounds are refused exactly when the gate is on", (err != nil) == on)

		c.Populate([]string{"a", "b"}, 1, samplev1.WidgetSpec{})
		widgets, err := c.Sample.SampleV1().Widgets("").List(ctx, sharded(hashrange.Only("a")))
		fact("custom resources are filtered by our hash, with no shardInfo", err == nil && (len(widgets.Items) == 1) == on && widgets.ShardInfo == nil)

		widgets, err = c.Sample.SampleV1().Widgets("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.namespace!=a,metadata.namespace!=c"})
		fact("namespaces can be excluded", err == nil && len(widgets.Items) == 1 && widgets.Items[0].Namespace == "b")
		widgets, err = c.Sample.SampleV1().Widgets("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.namespace!=c", Limit: 1})
		rig.Check(t, err)
		widgets, err = c.Sample.SampleV1().Widgets("").List(ctx, metav1.ListOptions{Continue: widgets.Continue})
		fact("a later page can have another selector", err == nil && len(widgets.Items) == 1 && widgets.Items[0].Namespace == "b")

		_, err = c.Sample.FleetOpsV1alpha1().Chassises().Create(ctx, &fleetv1alpha1.Chassis{ObjectMeta: metav1.ObjectMeta{Name: "x"}}, metav1.CreateOptions{})
		rig.Check(t, err)
		chassis, err := c.Sample.FleetOpsV1alpha1().Chassises().List(ctx, sharded(hashrange.Only("")))
		fact("a cluster-scoped object has the hash of the empty namespace", err == nil && len(chassis.Items) == 1)

		var many hashrange.Set
		for i := range uint64(1100) {
			many = append(many, hashrange.Range{First: 2 * i, Last: 2 * i})
		}
		_, err = c.Leases().List(ctx, sharded(many))
		fact("1,100 ranges are accepted", err == nil && len(sharded(many).ShardSelector) <= hashrange.MaxSelectorLength)
	})
}

// agree checks our parser against the server's, for any text.
func agree(t *testing.T, text string) (oursErr, theirsErr error) {
	t.Helper()
	ours, oursErr := hashrange.Parse(text)
	theirs, theirsErr := upstream.Parse(text)
	if oursErr != nil {
		return oursErr, theirsErr
	}
	canonical, err := upstream.Parse(ours.String())
	if err != nil || canonical.String() != ours.String() {
		t.Fatalf("we print %q as %q, which upstream reads as %v, %v", text, ours, canonical, err)
	}
	if theirsErr == nil {
		if same, err := hashrange.Parse(theirs.String()); err != nil || same.String() != ours.String() {
			t.Fatalf("we read %q as %q, and upstream as %q", text, ours, theirs)
		}
	}
	return nil, theirsErr
}

func TestParserAgreesWithUpstream(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	pick := func(options ...string) string { return options[rng.IntN(len(options))] }
	bound := func() string {
		return fmt.Sprintf("'%s'", pick("0x10000000000000000", "0x0000000000000000", fmt.Sprintf("%#016x", uint64(math.MaxUint64)),
			fmt.Sprintf("0x%016x", rng.Uint64()), fmt.Sprintf("0x%016x", rng.Uint64()), "0x20000000000000000"))
	}
	valid := 0
	for range 3000 {
		calls := make([]string, 1+rng.IntN(3))
		field := pick("uid", "namespace")
		for i := range calls {
			calls[i] = fmt.Sprintf(pick("%s", "%s", "(%s)", "\n %s "), fmt.Sprintf("shardRange(object.metadata.%s, %s, %s)",
				pick(field, field, field, field, field, "uid", "name"), bound(), bound()))
		}
		text := strings.Join(calls, pick("||", " || ", " || ", " || ", "&&", "|"))
		ours, theirs := agree(t, text)
		if (ours == nil) != (theirs == nil) {
			t.Fatalf("for %q we say %v, and upstream says %v", text, ours, theirs)
		}
		if ours == nil {
			valid++
		}
	}
	if valid < 100 {
		t.Errorf("only %d selectors were valid", valid)
	}
}

func FuzzParserAgreesWithUpstream(f *testing.F) {
	f.Add(`(shardRange(object.metadata.uid, "0x0000000000000001", '0x8000000000000000')) || shardRange(object.metadata.uid,'0x9000000000000000','0x10000000000000000')`)
	f.Fuzz(func(t *testing.T, text string) { _, _ = agree(t, text) })
}
