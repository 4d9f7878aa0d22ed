// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ctrlshard

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/knshard/knshard/ctrlshard/internal/caches"
	"github.com/knshard/knshard/ctrlshard/internal/controllers"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

// roster decides where each runnable runs: on every replica, on the leader, or divided.
// All replicas must come to the same answer, so that never depends on timing.
type roster struct {
	m       *sharded
	options *options
	kinds   kinds

	mu      sync.Mutex
	started bool
	// early are the controllers that were added before the start.
	early []*controllers.Controller
	// reconciled are their primary types and the declared ones. It does not change after the start.
	reconciled []caches.Kind
}

func newRoster(m *sharded, o *options, k kinds) *roster {
	return &roster{m: m, options: o, kinds: k, reconciled: slices.Collect(maps.Values(k.primaries))}
}

// needsElection follows the order of the stock manager's cases.
func needsElection(r manager.Runnable) bool {
	switch r := r.(type) {
	case interface{ GetCache() cache.Cache }, webhook.Server:
		return false
	case manager.LeaderElectionRunnable:
		return r.NeedLeaderElection()
	}
	return true
}

func (ro *roster) add(r manager.Runnable) error {
	rep := ro.m.replica
	caller := rep.Readers.Current()
	if caller.Reconciles() {
		rep.Engine.Pin(caller.Place.Hash)
	}
	c := controllers.Inspect(r)
	switch {
	case !needsElection(r):
		return ro.m.Manager.Add(r)
	case caller.Leads, caller.Reconciles() && caller.Place.Hash == rep.Key.Leader():
		// No other replica is given it.
		return ro.addToLeader(r)
	case caller.Reconciles():
		return fmt.Errorf("the reconcile of %s has added a controller or a runnable that needs leader election, which other replicas would lack: "+
			"name the controller of that reconcile in ctrlshard.OnLeader", caller.Key)
	case c == nil:
		return ro.addToLeader(r)
	}
	return ro.addController(c)
}

func (ro *roster) addToLeader(r manager.Runnable) error {
	if w, ok := r.(interface{ Warmup(context.Context) error }); ok {
		if err := ro.m.Manager.Add(manager.RunnableFunc(w.Warmup)); err != nil {
			return err
		}
	}
	return ro.m.Manager.Add(ro.m.leader.runnable(r))
}

func (ro *roster) addController(c *controllers.Controller) error {
	onLeader := slices.Contains(ro.options.onLeader, c.Name)
	if !onLeader && !ro.requests(c).Fit(c) {
		return fmt.Errorf("cannot find the key in a request of the controller %q, which is a %v: "+
			"say how with ctrlshard.ForRequests, or name the controller in ctrlshard.OnLeader", c.Name, c.RequestType())
	}
	ro.mu.Lock()
	defer ro.mu.Unlock()
	switch {
	case !ro.started:
		ro.early = append(ro.early, c)
		return nil
	case onLeader:
		return ro.addToLeader(c.Runnable)
	case ro.m.leader.wasAwaited():
		return fmt.Errorf("the controller %q is added after a wait for Elected, so other replicas would lack it: "+
			"add it without that wait, or name it in ctrlshard.OnLeader", c.Name)
	}
	return ro.m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error { return ro.runLate(ctx, c) }))
}

func (ro *roster) requests(c *controllers.Controller) controllers.Requests {
	if d, ok := ro.options.declared[c.Name]; ok {
		return d.requests
	}
	return controllers.StockRequests
}

// A controller is added before it is given its sources. These bound the wait for one whose set-up is still going on.
const (
	earlyPatience = time.Second
	latePatience  = 30 * time.Second
)

// primary returns the type that c's keys stand for, if that is known.
func (ro *roster) primary(ctx context.Context, c *controllers.Controller, patience time.Duration) (kind caches.Kind, known bool, err error) {
	declared, isDeclared := ro.kinds.primaries[c.Name]
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		for _, s := range c.Sources() {
			kind, err = caches.KindOf(s.Type, ro.m.GetScheme())
			ours := err == nil && s.Cache == ro.m.GetCache()
			if !isDeclared {
				known = ours && s.EnqueuesObject
				return true, nil
			}
			known = ours && kind.Is(declared)
			if known {
				return true, nil
			}
		}
		return false, nil
	})
	if isDeclared && !known {
		return kind, false, fmt.Errorf("ctrlshard.For names %s for the controller %q, which does not watch that in the manager's cache: "+
			"have it do so, or name it in ctrlshard.OnLeader instead", declared, c.Name)
	}
	return kind, known, nil
}

func (ro *roster) divide(c *controllers.Controller, primary caches.Kind) (working <-chan struct{}, run manager.RunnableFunc, err error) {
	return ro.requests(c).Divide(c, controllers.Config{Replica: ro.m.replica, Relay: ro.m.relay, Primary: primary, Campaign: ro.m.leader.campaign})
}

// start places the early controllers, and enters them in p. Each of working is closed when one has started its workers.
func (ro *roster) start(p *replica.Program) (working []<-chan struct{}, err error) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	ro.started = true
	p.Undivided = slices.Clone(ro.options.onLeader)
	divided := map[*controllers.Controller]caches.Kind{}
	for _, c := range ro.early {
		p.Controllers = append(p.Controllers, c.Name)
		if !slices.Contains(ro.options.onLeader, c.Name) {
			primary, known, err := ro.primary(ro.m.life, c, earlyPatience)
			if err != nil {
				return nil, err
			}
			if known {
				divided[c] = primary
				ro.reconciled = append(ro.reconciled, primary)
				continue
			}
			ro.m.replica.Log.Info("A controller runs on the leader alone, since its keys are not known to stand for objects. If they do, name their type in ctrlshard.For", "controller", c.Name)
			p.Undivided = append(p.Undivided, c.Name)
		}
		if err := ro.addToLeader(c.Runnable); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Concat(ro.options.onLeader, slices.Collect(maps.Keys(ro.options.declared))) {
		if !slices.Contains(p.Controllers, name) {
			ro.m.replica.Log.Warn("An option names a controller that has not been added so far", "controller", name, "added", p.Controllers)
		}
	}
	if err := ro.place(); err != nil {
		return nil, err
	}
	for c, primary := range divided {
		if primary.GroupKind() == corev1.SchemeGroupVersion.WithKind("Namespace").GroupKind() && controllers.StockRequests.Fit(c) {
			p.NamespaceKeys = append(p.NamespaceKeys, c.Name)
		}
		ready, run, err := ro.divide(c, primary)
		if err != nil {
			return nil, err
		}
		working = append(working, ready)
		if err := ro.m.Manager.Add(run); err != nil {
			return nil, err
		}
	}
	slices.Sort(p.NamespaceKeys)
	return working, nil
}

// place settles where objects belong under the owner key, before any is cached.
func (ro *roster) place() error {
	rep := ro.m.replica
	if rep.Key != hashrange.Owner {
		return nil
	}
	for _, kind := range slices.Concat(ro.kinds.named, ro.reconciled) {
		namespaced, err := apiutil.IsGVKNamespaced(kind.GroupVersionKind, ro.m.GetRESTMapper())
		if err != nil {
			return fmt.Errorf("ctrlshard.ByOwner needs the API server to serve %s at the start: %w", kind, err)
		}
		rep.Placement.Know(kind.Object(), kind.Group, namespaced)
	}
	for _, kind := range ro.kinds.named {
		rep.Placement.Divide(kind.Object())
	}
	for _, kind := range ro.reconciled {
		rep.Placement.Reconcile(kind.Object())
	}
	return nil
}

// runLate is for a controller of which the other replicas were not told.
func (ro *roster) runLate(ctx context.Context, c *controllers.Controller) error {
	primary, known, err := ro.primary(ctx, c, latePatience)
	switch {
	case ctx.Err() != nil:
		// The manager is stopping, and ignores this error.
		return ctx.Err()
	case err != nil:
		return err
	case !known:
		return fmt.Errorf("the controller %q was added after the start, and its keys are not known to stand for objects: "+
			"name their type in ctrlshard.For, or name the controller in ctrlshard.OnLeader", c.Name)
	case ro.m.replica.Key == hashrange.Owner && !slices.ContainsFunc(ro.reconciled, primary.Is):
		return fmt.Errorf("the controller %q was added after the start, when the owner key had to know that %s is reconciled: say so with ctrlshard.For", c.Name, primary)
	}
	_, run, err := ro.divide(c, primary)
	if err != nil {
		return err
	}
	return run(ctx)
}
