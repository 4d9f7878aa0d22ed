// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package eventing runs examples/eventing on a bare API server, with real
// admission. It handles Eventing's objects as unstructured ones, which keeps
// Eventing out of this module.
package eventing

import (
	"fmt"
	"time"

	"k8s.io/client-go/dynamic"

	"github.com/knshard/knshard/test/internal/rig"
)

const module = "examples/eventing"

// System is the release's namespace.
const System = "knative-eventing"

// A dozen busy processes would miss the rig's own renew deadline on a small machine.
const (
	leaseDuration = 2 * rig.LeaseDuration
	renewDeadline = 2 * rig.RenewDeadline
	retryPeriod   = 2 * rig.RetryPeriod
)

// Mode is how a replica runs.
type Mode string

// The modes. ShardedDucks is Sharded with Eventing's resources named in sharding.WithShardedDucks.
const (
	Stock        Mode = "stock"
	Sharded      Mode = "sharded"
	ShardedDucks Mode = "sharded ducks"
)

// Options configure a Cluster.
type Options struct {
	Gate rig.Gate
	Mode Mode
	// Namespaces is the number of tenants.
	Namespaces int
}

// Cluster is a cluster with Eventing's release applied, and with OIDC,
// cross-namespace links and a default Broker for each tenant turned on.
type Cluster struct {
	*rig.Cluster
	*Mirror
	Dynamic dynamic.Interface
	Tenants []string
	// Controller and Webhook are two of the Programs.
	Controller, Webhook *Program
	Programs            []*Program

	mode Mode
}

// Start starts a cluster, with no replica and no tenant's namespace yet.
func Start(t rig.T, opts Options) *Cluster {
	t.Helper()
	c := &Cluster{Tenants: rig.Tenants(opts.Namespaces), mode: opts.Mode}
	c.Controller = &Program{Deployment: "eventing-controller", command: "controller", component: "controller"}
	c.Webhook = &Program{Deployment: "eventing-webhook", command: "webhook", component: "eventing-webhook", service: startBalancer(t)}
	c.Programs = []*Program{
		c.Webhook,
		c.Controller,
		{Deployment: "mt-broker-controller", command: "broker-controller", component: "mt-broker-controller"},
		{Deployment: "imc-controller", command: "imc-controller", component: "inmemorychannel-webhook", service: startBalancer(t)},
	}
	// A build in the middle of a run would starve the replicas.
	for _, p := range c.Programs {
		p.path = rig.Build(t, module, "./cmd/"+p.command, "eventing-"+p.command)
	}
	c.Cluster = rig.Start(t, rig.Options{Gate: opts.Gate, System: System})
	c.Dynamic = dynamic.NewForConfigOrDie(c.Config)
	release := readRelease(t)
	c.install(release)
	c.Mirror = startMirror(t, c.Dynamic, release)
	c.startDataPlane()
	return c
}

// WaitAdmitting waits until every webhook configuration has its rules and its CA.
// An object that is created before then is stored without its defaults.
func (c *Cluster) WaitAdmitting() {
	c.T.Helper()
	rig.Eventually(c.T, "the webhooks are configured", func() error {
		for _, config := range append(c.List("MutatingWebhookConfiguration"), c.List("ValidatingWebhookConfiguration")...) {
			for _, hook := range config.Items("webhooks") {
				if hook.Text("clientConfig", "caBundle") == "" {
					return fmt.Errorf("%s is not", config.GetName())
				}
			}
		}
		return nil
	})
}

// every calls do until the test ends.
func every(t rig.T, period time.Duration, do func()) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for {
			select {
			case <-time.After(period):
				do()
			case <-t.Context().Done():
				return
			}
		}
	}()
}
