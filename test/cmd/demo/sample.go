// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/stats"
)

func sampleDemo(t rig.T) {
	const namespaces, each = 100, 20
	t.Logf("Starting kube-apiserver and etcd on loopback, and creating %d Widgets in %d namespaces.", namespaces*each, namespaces)
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(namespaces), each, samplev1.WidgetSpec{Payload: strings.Repeat("x", 2000)})

	t.Logf("Building and starting the controller. It gives each Widget a ConfigMap.")
	// The stock replica is another component, and writes nothing: it is here to compare with.
	stock := c.Replica("stock", "--component=stock", "--passive")
	sharded := []*rig.Replica{c.Leased("sharded-1")}
	c.WaitReconciled()

	updateAll := func() {
		rig.Parallel(t, len(keys), func(i int) error { return c.TouchWidget(keys[i]) })
		c.WaitExact(stock)
		c.WaitExact(sharded...)
	}
	step := func(title string) {
		c.WaitLevel(len(keys), sharded...)
		c.WaitQuiet()
		before := map[*rig.Replica]stats.State{}
		for _, r := range c.Live() {
			before[r] = r.State()
		}
		updateAll()

		t.Logf("\n%s. Every Widget is updated once:\n", title)
		w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', tabwriter.AlignRight)
		fmt.Fprintln(w, "REPLICA\tHOLDS WIDGETS\tCONFIGMAPS\tHEAP MB\tREAD MB\tRECONCILED\t")
		for _, r := range c.Live() {
			s := r.State("gc")
			fmt.Fprintf(w, "%s\t%d\t%d\t%.1f\t%.1f\t%d\t\n", r.Name, s.Widgets, s.Children,
				float64(s.Heap)/1e6, float64(s.Bytes-before[r].Bytes)/1e6, s.Reconciles-before[r].Reconciles)
		}
		rig.Check(t, w.Flush())
	}
	step("1 replica")
	sharded = append(sharded, c.Leased("sharded-2"), c.Leased("sharded-3"))
	step("Scaled to 3")
	sharded[0].Stop()
	sharded = sharded[1:]
	step("Scaled to 2")

	t.Logf("\nRestarting the API server with the feature gate ShardedListAndWatch off, as on a managed cluster.")
	c.RestartServer(rig.GateOff, func() {})
	for _, r := range sharded {
		r.WaitForLog("Filtering by namespace")
	}
	updateAll() // so that the next step does not count the reads that follow a restart
	step("2 replicas, with no gate")
	sharded = append(sharded, c.Leased("sharded-4"))
	step("Scaled to 3, with no gate")

	c.CheckSafety(c.Replicas[1:]...)
	t.Logf("\nThe replicas' journals show no key reconciled by two at once, and no live Widget taken for deleted.")
}
