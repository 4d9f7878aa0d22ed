// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap/filtered"

	"github.com/knshard/knshard/reconciler/bucket"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/widget"
)

func TestOneNamespaceIsDividedByOwner(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		gate rig.Gate
		rule rig.Rule
	}{
		"gate on": {rig.GateOn, nil},
		"gate off, slow and flaky": {rig.GateOff, rig.Chain(
			rig.Delay(20*time.Millisecond, 150*time.Millisecond), rig.Scatter(0.05, apierrors.NewInternalError(errors.New("flaky"))),
		)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Gate: tc.gate})
			keys, proxy := c.Populate([]string{"ci"}, 36, rig.Busy), c.Proxy()
			// Deferred, so that a wait that times out does not hide an overlap.
			defer func() { c.CheckSafety(c.Replicas...) }()
			start := func(name string) *rig.Replica { return c.Leased(name, "--by-owner", "--strict-reads", proxy.Env) }
			settle := func() {
				c.WaitResumed(keys, time.Now(), c.Live()...)
				c.WaitLevel(len(keys), c.Live()...)
				rig.Eventually(t, "each replica has its own Widgets' children", func() (err error) {
					for _, r := range c.Live() {
						s := r.State()
						err = errors.Join(err, equal(s.Children, s.Widgets))
					}
					return err
				})
			}
			a := start("a")
			c.WaitReconciled()
			b, third := start("b"), start("c")
			// sharedmain itself does not survive a failed request at its start.
			c.WaitJoined(b, third)
			proxy.Switch(tc.rule)
			settle()
			if tc.rule == nil {
				checkPluginUnderTheOwnerKey(t, c, keys)
			}
			a.Stop()
			settle()
			if b.Kill(); !third.Running() {
				t.Fatal("a move was taken for a read outside the share")
			}
			settle()
		})
	}
}

func checkPluginUnderTheOwnerKey(t *testing.T, c *rig.Cluster, keys []string) {
	p := newPlugin(t, c)
	p.shows("72 objects, sharded by owner")
	p.fails("has no one owner", "which", "ci", inSystem)
	p.fails("neither reconciles nor divides namespaces", "which", "namespace/ci", inSystem)

	plan := []string{"plan", "widgets,configmaps", "--replicas=3"}
	var byOwner struct{ Balanced []struct{ Objects int } }
	rig.Check(t, json.Unmarshal([]byte(p.output(append(plan, "--key=owner", "-o=json")...)), &byOwner))
	for _, share := range byOwner.Balanced {
		if share.Objects < 22 || share.Objects > 28 {
			t.Errorf("the shares by owner are %v", byOwner.Balanced)
		}
	}
	if out := p.output(plan...); !strings.Contains(out, "--key owner") || strings.Contains(out, "UID") {
		t.Errorf("the plan for one big namespace is:\n%s", out)
	}
	if _, stderr, err := p.run(append(plan, "--key=uid", "-o=name")...); err != nil || !strings.Contains(stderr, "36 of these objects") {
		t.Errorf("a plan by UID: %v, with the message %q", err, stderr)
	}
	p.fails("owner key has none", append(plan, "--key=owner", "-o=name")...)

	c.WaitQuiet()
	c.WaitResumed(keys, time.Now(), c.Live()...)
	runs := rig.Runs(c.Replicas...)
	for _, key := range keys[:8] {
		// The sample's own child has its Widget's name, and would land beside it even as an orphan.
		_, err := c.Kube.CoreV1().ConfigMaps("ci").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: path.Base(key) + "-child", OwnerReferences: controlledBy(samplev1.SchemeGroupVersion.String(), "Widget", path.Base(key)),
		}}, metav1.CreateOptions{})
		rig.Check(t, err)
		for _, subject := range []string{"widgets/" + key, "configmaps/" + key + "-child"} {
			var got struct{ Pod string }
			rig.Check(t, json.Unmarshal([]byte(p.output("which", subject, inSystem, "-o", "json")), &got))
			if want := runs[key][len(runs[key])-1].Replica.Name; got.Pod != want {
				t.Errorf("which %s names %s, but %s reconciles that Widget", subject, got.Pod, want)
			}
		}
	}
}

func TestChildrenFollowTheirOwner(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Populate([]string{"ci"}, 20, samplev1.WidgetSpec{})
	var deletions atomic.Int64
	start := func() *local {
		return startLocal(t, c.Config, func(ctx context.Context) context.Context {
			return bucket.WithLeases(ctx, "family", bucket.ByOwner(&samplev1.Widget{}, &corev1.ConfigMap{}))
		}, widgetController(func(ctx context.Context) func(context.Context, string) error {
			_, _ = configmapinformer.Get(ctx, widget.ChildLabel).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { deletions.Add(1) }})
			return doNothing(ctx)
		}))
	}
	a, b := start(), start()
	// nameOn returns a name that no object has, and whose key is r's.
	unused := rig.Names("name-%d", 200)
	nameOn := func(r *local) (name string) {
		rig.Eventually(t, "the replica has a share", func() error {
			i := slices.IndexFunc(unused, func(name string) bool { return r.ownsWidget("ci", name) })
			if i >= 0 {
				name = unused[i]
				unused = slices.Delete(unused, i, i+1)
			}
			return positive(i + 1)
		})
		return name
	}
	nameOn(a)
	nameOn(b)
	c.WaitQuiet()
	onA, onB, child := nameOn(a), nameOn(b), nameOn(b)

	children := c.Kube.CoreV1().ConfigMaps("ci")
	own := func(owners []metav1.OwnerReference) {
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: child, Labels: map[string]string{widget.ChildLabel: "true"}, OwnerReferences: owners}}
		_, err := children.Update(t.Context(), cm, metav1.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			_, err = children.Create(t.Context(), cm, metav1.CreateOptions{})
		}
		rig.Check(t, err)
	}
	// A Get would borrow the child.
	want := func(what string, holders ...*local) {
		t.Helper()
		rig.Eventually(t, what, func() (err error) {
			for _, r := range []*local{a, b} {
				cached := configmapinformer.Get(r.ctx, widget.ChildLabel).Informer().GetStore().ListKeys()
				err = errors.Join(err, equal(slices.Contains(cached, "ci/"+child), slices.Contains(holders, r)))
			}
			return err
		})
	}
	ofWidget := func(name string) []metav1.OwnerReference {
		return controlledBy(samplev1.SchemeGroupVersion.String(), "Widget", name)
	}

	own(ofWidget(onA))
	want("a child that arrives first waits at its owner's name", a)
	for range 2 {
		rig.Check(t, c.CreateWidget("ci/"+onA, samplev1.WidgetSpec{}))
		rig.Check(t, c.PatchWidget("ci/"+onA, `{"metadata":{"finalizers":null}}`))
		rig.Check(t, c.DeleteWidget("ci/"+onA))
	}
	want("it stays while the owner is deleted and re-created", a)
	own(nil)
	want("once released, it goes by its own name", b)
	own(ofWidget(onA))
	want("an orphan follows the owner that adopts it", a)
	own(controlledBy("apps/v1", "Deployment", onA))
	want("an owner of a type that is not named is not followed", b)
	own(ofWidget(onA))
	want("it is adopted again", a)
	own(ofWidget(onB))
	want("it passes from one owner to another", b)
	if n := deletions.Load(); n > 0 {
		t.Errorf("%d moves were taken for deletions", n)
	}
	rig.Check(t, children.Delete(t.Context(), child, metav1.DeleteOptions{}))
	want("a deleted child is nowhere")
	rig.Eventually(t, "its owner's replica hears of it", func() error { return equal(deletions.Load(), 1) })
}
