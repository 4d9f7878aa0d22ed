// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apixv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
	_ "knative.dev/pkg/system/testing"
	"knative.dev/pkg/tracker"
	"knative.dev/pkg/webhook"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
	"github.com/knshard/knshard/internal/replica/engine"
)

// recorder is a reconciler whose cache has the keys a/x and b/x.
type recorder struct {
	reconciler.LeaderAwareFuncs
	mu    sync.Mutex
	heard []string
}

var cachedKeys = []types.NamespacedName{{Namespace: "a", Name: "x"}, {Namespace: "b", Name: "x"}}

func (r *recorder) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard = append(r.heard, fmt.Sprintf(format, args...))
}

func (r *recorder) Reconcile(_ context.Context, key string) error {
	r.note("reconcile %s, leading: %v", key, r.IsLeaderFor(shardcache.ParseKey(key)))
	return nil
}

// wrapped plays the coordinator's part for one running controller. Use it in a bubble.
type wrapped struct {
	*recorder
	t      *testing.T
	engine *engine.Engine
	impl   *controller.Impl
}

func newWrapped(t *testing.T) *wrapped {
	return newWrappedAs(t, func(r *recorder) controller.Reconciler { return r })
}

func newWrappedAs(t *testing.T, reconcilerOf func(*recorder) controller.Reconciler) *wrapped {
	w := &wrapped{t: t, recorder: &recorder{}}
	w.PromoteFunc = func(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
		for _, key := range cachedKeys {
			enqueue(b, key)
		}
		return nil
	}
	w.DemoteFunc = func(b reconciler.Bucket) {
		w.note("demote %v", slices.DeleteFunc(slices.Clone(cachedKeys), func(key types.NamespacedName) bool { return !b.Has(key) }))
	}
	ctx, err := WithLeases(logging.WithLogger(t.Context(), zap.NewNop().Sugar()), "test", &adapter.Mode{Mode: replica.Mode{Key: hashrange.Namespace, Leased: true}}, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	ctx, _ = injection.Default.SetupInformers(ctx, &rest.Config{})
	w.engine = adapter.GetParts(ctx).Replica.Engine
	// Wrapping twice must do no harm.
	w.impl = Wrap(Wrap(func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
		return controller.NewContext(ctx, reconcilerOf(w.recorder), controller.ControllerOptions{Logger: logging.FromContext(ctx), Concurrency: 1})
	}))(ctx, nil)
	go func() { _ = w.impl.Run(ctx) }()
	t.Cleanup(func() { time.Sleep(time.Minute) })
	return w
}

func ranges(namespaces ...string) (set hashrange.Set) {
	for _, namespace := range namespaces {
		set = set.Union(hashrange.Only(namespace))
	}
	return set
}

func (w *wrapped) admit(namespaces ...string) {
	w.engine.Assign(protocol.Assignment{Cache: ranges(namespaces...), Admit: ranges(namespaces...), Until: time.Now().Add(time.Minute)})
}

func (w *wrapped) want(heard ...string) {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if diff := cmp.Diff(heard, slices.Compact(slices.Sorted(slices.Values(w.heard)))); diff != "" {
		w.t.Errorf("the reconciler heard (-want +got):\n%s", diff)
	}
	w.heard = nil
}

func TestOnlyGainedKeysAreEnqueuedAndOnlyLostOnesDemoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWrapped(t)
		w.impl.EnqueueKey(cachedKeys[0])
		w.want()
		w.admit("a")
		w.want("reconcile a/x, leading: true")
		w.admit("a", "b")
		w.want("reconcile b/x, leading: true")

		w.admit("b")
		w.want("demote [a/x]")
		w.impl.EnqueueKey(cachedKeys[0])
		w.impl.EnqueueKey(cachedKeys[1])
		w.want("reconcile b/x, leading: true")
	})
}

func TestKeysSkippedDuringALapseComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWrapped(t)
		w.admit("a")
		w.want("reconcile a/x, leading: true")
		time.Sleep(time.Hour)
		w.want("demote [a/x]")
		if w.IsLeaderFor(cachedKeys[0]) {
			t.Error("it still leads")
		}
		w.impl.EnqueueKey(types.NamespacedName{Namespace: "a", Name: "deleted"})
		w.impl.EnqueueKey(types.NamespacedName{Namespace: "c", Name: "elsewhere"})
		w.want()
		w.admit("a", "c")
		w.want("reconcile a/deleted, leading: true", "reconcile a/x, leading: true")
	})
}

func TestFailedPromoteIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWrapped(t)
		promote := w.PromoteFunc
		w.PromoteFunc = func(reconciler.Bucket, func(reconciler.Bucket, types.NamespacedName)) error {
			w.PromoteFunc = promote
			return errors.New("not yet")
		}
		w.admit("a")
		w.want()
		time.Sleep(2 * time.Second)
		w.want("reconcile a/x, leading: true")
	})
}

func TestTrackerForgetsKeysThatMoveAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWrapped(t)
		w.admit("a", "b")
		w.want("reconcile a/x, leading: true", "reconcile b/x, leading: true")
		secret := &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Namespace: "c", Name: "s"}}
		ref := tracker.Reference{APIVersion: secret.APIVersion, Kind: secret.Kind, Namespace: secret.Namespace, Name: secret.Name}
		for _, key := range cachedKeys {
			if err := w.impl.Tracker.TrackReference(ref, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}); err != nil {
				t.Fatal(err)
			}
		}
		w.want("reconcile a/x, leading: true", "reconcile b/x, leading: true")
		w.admit("b")
		w.want("demote [a/x]")
		if diff := cmp.Diff(cachedKeys[1:], w.impl.Tracker.GetObservers(secret)); diff != "" {
			t.Errorf("the observers are (-want +got):\n%s", diff)
		}
		w.impl.Tracker.OnChanged(secret)
		w.want("reconcile b/x, leading: true")
	})
}

// observing has a part for every replica. Like a webhook's reconciler, it asks about one key whatever it is called for.
type observing struct {
	*recorder
	release chan struct{}
}

func (observing) ObserveKind() {}

func (o observing) Reconcile(_ context.Context, key string) error {
	o.note("reconcile %s, leading: %v", key, o.IsLeaderFor(cachedKeys[0]))
	<-o.release
	return nil
}

func TestObserverRunsEverywhereAndItsLeadersPartIsDrained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		w := newWrappedAs(t, func(r *recorder) controller.Reconciler { return observing{r, release} })
		w.impl.EnqueueKey(cachedKeys[1])
		w.want("reconcile b/x, leading: false")
		w.admit("a")
		if synctest.Wait(); len(w.engine.Busy(ranges("a"))) > 0 {
			t.Error("a handover would wait for a mere observation")
		}
		release <- struct{}{}
		w.want("reconcile a/x, leading: true")
		release <- struct{}{}

		w.impl.EnqueueKey(cachedKeys[1])
		w.want("reconcile b/x, leading: true")
		if len(w.engine.Busy(ranges("a"))) == 0 {
			t.Error("a handover would not wait for the leader's part")
		}
		close(release)
		w.want()

		w.admit("b")
		w.want("demote [a/x]", "reconcile b/x, leading: false")
	})
}

// generated is laid out as knative's reconcilerImpl is.
type generated struct {
	recorder
	reconciler fmt.Stringer
}

type plain struct{ fmt.Stringer }

type finalizing struct{ fmt.Stringer }

func (*finalizing) ObserveFinalizeKind() {}

func TestObserversAreFoundInsideWrappers(t *testing.T) {
	type wrapper struct{ controller.Reconciler }
	loop := &wrapper{}
	loop.Reconciler = loop
	for i, tc := range []struct {
		reconciler controller.Reconciler
		want       bool
	}{
		{&generated{reconciler: &plain{}}, false}, {&generated{}, false}, {loop, false},
		{&generated{reconciler: &finalizing{}}, true}, {wrapper{&generated{reconciler: &finalizing{}}}, true}, {observing{}, true},
	} {
		if got := observes(tc.reconciler); got != tc.want {
			t.Errorf("case %d: observes() = %v", i, got)
		}
	}
}

type admitter struct{ recorder }

func (*admitter) Path() string { return "/" }
func (*admitter) Admit(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	return nil
}

type statelessAdmitter struct {
	admitter
	webhook.StatelessAdmissionImpl
}

type converter struct{ recorder }

func (*converter) Path() string { return "/" }
func (*converter) Convert(context.Context, *apixv1.ConversionRequest) *apixv1.ConversionResponse {
	return nil
}

func TestWrappingKeepsAWebhooksKind(t *testing.T) {
	kind := func(r controller.Reconciler) (is [3]bool) {
		_, is[0] = r.(webhook.AdmissionController)
		_, is[1] = r.(webhook.StatelessAdmissionController)
		_, is[2] = r.(webhook.ConversionController)
		return is
	}
	for _, inner := range []leaderAware{&recorder{}, &admitter{}, &statelessAdmitter{}, &converter{}} {
		if got, want := kind(keepServing(&fixed{}, inner, nil)), kind(inner); got != want {
			t.Errorf("%T is %v, and %v when wrapped", inner, want, got)
		}
	}
}
