// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap/filtered"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/webhook"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
	"github.com/knshard/knshard/test/internal/rig"
	fleetv1alpha1 "github.com/knshard/knshard/test/sample/apis/fleet/v1alpha1"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/client/injection/informers/fleet/v1alpha1/chassis"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
	widgetreconciler "github.com/knshard/knshard/test/sample/client/injection/reconciler/sample/v1/widget"
	"github.com/knshard/knshard/test/sample/widget"
)

// observing records whether it led each Widget's last reconcile, and at which generation.
type observing struct {
	last sync.Map
}

type observation struct {
	generation int64
	led        bool
}

func (o *observing) ReconcileKind(_ context.Context, w *samplev1.Widget) reconciler.Event {
	o.last.Store(w.Namespace, observation{w.Generation, true})
	return nil
}

func (o *observing) ObserveKind(_ context.Context, w *samplev1.Widget) reconciler.Event {
	o.last.Store(w.Namespace, observation{w.Generation, false})
	return nil
}

func (o *observing) construct(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	impl := widgetreconciler.NewImpl(controller.WithEventRecorder(ctx, &record.FakeRecorder{}), o)
	_, _ = widgetinformer.Get(ctx).Informer().AddEventHandler(controller.HandleAll(impl.Enqueue))
	return impl
}

// indexing is a webhook like knative's psbinding: it counts the children before it asks whether it leads.
type indexing struct {
	reconciler.LeaderAwareFuncs
	count   func() int
	lookUp  func(namespace string) error
	indexed atomic.Int64
	led     atomic.Bool
	served  webhook.AdmissionController
}

func (w *indexing) Reconcile(context.Context, string) error {
	w.led.Store(w.IsLeaderFor(types.NamespacedName{Name: "configuration"}))
	w.indexed.Store(int64(w.count()))
	return nil
}

func (*indexing) Path() string { return "/" }

func (w *indexing) Admit(_ context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{Allowed: w.lookUp(req.Namespace) == nil}
}

func (w *indexing) construct(ctx context.Context, cmw configmap.Watcher) *controller.Impl {
	impl := bucket.Controllers(func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
		children, widgets := configmapinformer.Get(ctx, widget.ChildLabel), widgetinformer.Get(ctx).Lister()
		w.count = func() int {
			all, _ := children.Lister().List(labels.Everything())
			return len(all)
		}
		w.lookUp = func(namespace string) error { return answer(widgets.Widgets(namespace).Get("w0")) }
		impl := controller.NewContext(ctx, w, controller.ControllerOptions{WorkQueueName: "webhook", Logger: logging.FromContext(ctx), Concurrency: 1})
		_, _ = children.Informer().AddEventHandler(controller.HandleAll(impl.Enqueue))
		return impl
	})[0](ctx, cmw)
	w.served = impl.Reconciler.(webhook.AdmissionController)
	return impl
}

func TestObserversAndWebhooksRunOnEveryReplica(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	namespaces, tests := scattered(12), map[string]func(*testing.T){}
	keys := c.Populate(namespaces, 1, samplev1.WidgetSpec{})
	createChildren(c, keys)
	// Every mode has started before anything changes, and none changes anything itself.
	var divided sync.WaitGroup
	changed := make(chan struct{})
	for name, decorate := range map[string]func(ctx context.Context, component string, i int) context.Context{
		"namespace": func(ctx context.Context, component string, _ int) context.Context {
			return bucket.WithLeases(ctx, component)
		},
		"owner": func(ctx context.Context, component string, _ int) context.Context {
			return bucket.WithLeases(ctx, component, bucket.ByOwner(&samplev1.Widget{}))
		},
		"fixed": func(ctx context.Context, _ string, i int) context.Context {
			return sharding.WithShardSelector(ctx, selector(t, sharding.NamespaceKey, i, 2))
		},
	} {
		start := func(t *testing.T, component string, ctors ...injection.ControllerConstructor) {
			defer func() { <-changed }()
			defer divided.Done()
			var replicas []*local
			for i, ctor := range ctors {
				replicas = append(replicas, startLocal(t, c.Config, func(ctx context.Context) context.Context { return decorate(ctx, component, i) }, ctor))
			}
			waitDivided(t, c, replicas...)
		}
		divided.Add(2)
		tests["observer, "+name] = func(t *testing.T) {
			a, b := &observing{}, &observing{}
			start(t, "observer-"+name, bucket.Controllers(bucket.For(&samplev1.Widget{}, a.construct), bucket.For(&samplev1.Widget{}, b.construct))...)
			rig.Eventually(t, "each Widget's change is seen by both, and led by one", func() (err error) {
				for _, namespace := range namespaces {
					first, _ := a.last.Load(namespace)
					second, _ := b.last.Load(namespace)
					if got := fmt.Sprint(first, second); got != "{2 true} {2 false}" && got != "{2 false} {2 true}" {
						err = errors.Join(err, fmt.Errorf("%s has %s", namespace, got))
					}
				}
				return err
			})
		}
		tests["webhook, "+name] = func(t *testing.T) {
			a, b := &indexing{}, &indexing{}
			start(t, "webhook-"+name, a.construct, b.construct)
			rig.Eventually(t, "both have indexed every child, and one leads", func() error {
				return errors.Join(equal(int(a.indexed.Load()), len(keys)+1), equal(int(b.indexed.Load()), len(keys)+1), equal(a.led.Load(), !b.led.Load()))
			})
			for _, namespace := range namespaces {
				for _, w := range []*indexing{a, b} {
					if !w.served.Admit(t.Context(), &admissionv1.AdmissionRequest{Namespace: namespace}).Allowed {
						t.Errorf("a replica does not find the Widget in %s", namespace)
					}
				}
			}
		}
	}
	tests["changes"] = func(t *testing.T) {
		defer close(changed)
		divided.Wait()
		rig.Sleep(t, rig.LeaseDuration)
		for _, key := range keys {
			rig.Check(t, c.PatchWidget(key, `{"spec":{"payload":"changed"}}`))
		}
		createChildren(c, []string{namespaces[0] + "/another"})
	}
	together(t, tests)
}

// starter reconciles Chassis as Knative Eventing does its source CRDs: by starting a controller for each, which it never stops.
type starter struct {
	started sync.Map
	// seen has the generation of each Widget that those controllers have reconciled.
	seen sync.Map
}

func (s *starter) construct(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	informer, widgets := chassis.Get(ctx).Informer(), widgetinformer.Get(ctx)
	r := &reconcileFunc{reconcile: func(_ context.Context, key string) error {
		if _, running := s.started.LoadOrStore(key, true); !running {
			impl := controller.NewContext(ctx, plainReconciler(func(key string) {
				if w, exists, _ := widgets.Informer().GetIndexer().GetByKey(key); exists {
					s.seen.Store(key, w.(metav1.Object).GetGeneration())
				}
			}), controller.ControllerOptions{WorkQueueName: key, Logger: logging.FromContext(ctx)})
			_, _ = widgets.Informer().AddEventHandler(controller.HandleAll(impl.Enqueue))
			go func() { _ = impl.Run(ctx) }()
		}
		return nil
	}}
	r.PromoteFunc = promoteAll(informer)
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "starter", Logger: logging.FromContext(ctx)})
	_, _ = informer.AddEventHandler(controller.HandleAll(impl.Enqueue))
	return impl
}

// plainReconciler knows nothing of leaders.
type plainReconciler func(key string)

func (r plainReconciler) Reconcile(_ context.Context, key string) error {
	r(key)
	return nil
}

func TestControllerStartedAtRunTimeStaysOnOneReplica(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys, tests := c.Populate(scattered(24), 1, samplev1.WidgetSpec{}), map[string]func(*testing.T){}
	for _, name := range rig.Names("chassis-%d", 4) {
		_, err := c.Sample.FleetOpsV1alpha1().Chassises().Create(t.Context(), &fleetv1alpha1.Chassis{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		rig.Check(t, err)
	}
	for key, opts := range map[string][]bucket.Option{"namespace": nil, "owner": {bucket.ByOwner(&samplev1.Widget{})}} {
		tests[key] = func(t *testing.T) {
			var replicas []*local
			starters := []*starter{{}, {}, {}, {}}
			for _, s := range starters {
				replicas = append(replicas, startLocal(t, c.Config, func(ctx context.Context) context.Context { return bucket.WithLeases(ctx, key, opts...) },
					widgetController(doNothing), bucket.Controllers(bucket.For(&fleetv1alpha1.Chassis{}, s.construct))[0]))
				rig.Eventually(t, "the first has started the controllers", func() error { return equal(size(&starters[0].started), 4) })
			}
			waitDivided(t, c, replicas...)
			rig.Sleep(t, 2*rig.LeaseDuration)
			for _, s := range starters[1:] {
				if n := size(&s.started); n > 0 {
					t.Fatalf("%d controllers run on a second replica", n)
				}
			}
			for _, widget := range keys {
				rig.Check(t, c.PatchWidget(widget, fmt.Sprintf(`{"spec":{"payload":%q}}`, key)))
			}
			rig.Eventually(t, "they see every Widget", func() (err error) {
				for key, w := range c.Widgets() {
					seen, _ := starters[0].seen.Load(key)
					err = errors.Join(err, equal(fmt.Sprint(seen), fmt.Sprint(w.Generation)))
				}
				return err
			})
		}
	}
	together(t, tests)
}
