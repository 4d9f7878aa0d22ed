// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap/filtered"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/reconciler/bucket"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
	"github.com/knshard/knshard/test/sample/journal"
	"github.com/knshard/knshard/test/sample/stats"
	"github.com/knshard/knshard/test/sample/widget"
)

var onlyMine = hashrange.Selector{Key: hashrange.Namespace, Ranges: hashrange.Only("mine")}.String()

func TestReadThrough(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Populate([]string{"mine", "theirs"}, 1, samplev1.WidgetSpec{})
	createChildren(c, []string{"theirs/first", "theirs/second"})
	_, err := c.Kube.CoreV1().ConfigMaps("theirs").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "unlabelled"}}, metav1.CreateOptions{})
	rig.Check(t, err)

	// listed is how many children the last reconcile found in the other namespace.
	var listed atomic.Int64
	proxy := c.Proxy()
	r := startLocal(t, proxy.Config, func(ctx context.Context) context.Context {
		return sharding.WithStrictReads(sharding.WithReadThrough(sharding.WithShardSelector(ctx, onlyMine), &corev1.ConfigMap{}))
	}, widgetController(func(ctx context.Context) func(context.Context, string) error {
		children := configmapinformer.Get(ctx, widget.ChildLabel)
		rig.Check(t, children.Informer().SetTransform(func(obj any) (any, error) {
			obj.(metav1.Object).SetManagedFields(nil)
			return obj, nil
		}))
		return func(context.Context, string) error {
			all, err := children.Lister().ConfigMaps("theirs").List(labels.Everything())
			listed.Store(int64(len(all)))
			return err
		}
	}))
	children := configmapinformer.Get(r.ctx, widget.ChildLabel)
	theirs := children.Lister().ConfigMaps("theirs")
	if got, err := theirs.Get("first"); err != nil || got.Name != "first" || got.ManagedFields != nil {
		t.Errorf("Get() = %v, %v; want the object, transformed", got, err)
	}
	for _, name := range []string{"absent", "unlabelled", "a,b=c", `\`, "..", strings.Repeat("x", 300)} {
		if err := answer(theirs.Get(name)); !errors.Is(err, errNotFound) {
			t.Errorf("Get(%q): %v, want NotFound", name, err)
		}
	}
	rig.Eventually(t, "a reconcile lists what the label selector matches", func() error { return equal(listed.Load(), 2) })
	if kept := children.Informer().GetStore().ListKeys(); len(kept) > 0 {
		t.Errorf("the cache kept %v", kept)
	}

	refuse := func(err *apierrors.StatusError) {
		proxy.Switch(func(w http.ResponseWriter, req *http.Request) bool {
			return rig.IsList(req, "configmaps") && rig.Refuse(w, err)
		})
	}
	for _, cause := range []*apierrors.StatusError{apierrors.NewNotFound(corev1.Resource("configmaps"), ""), apierrors.NewServiceUnavailable("it is down")} {
		refuse(cause)
		if _, err := theirs.Get("first"); err == nil || apierrors.IsNotFound(err) || !strings.Contains(err.Error(), cause.Error()) {
			t.Errorf("Get(): %v, want the cause, and not NotFound", err)
		}
	}
	createChildren(c, []string{"theirs/third"})
	rig.Check(t, c.TouchWidget("mine/w0"))
	r.wantOneLine("its caller waits", "configmaps", "theirs", "it is down")
	rig.Check(t, equal(listed.Load(), 2))
	proxy.Switch(nil)
	rig.Eventually(t, "that List ends with all the objects", func() error { return equal(listed.Load(), 3) })
}

// In fixed mode a controller need not be wrapped, and a whole type's events enqueue the keys of all shards.
func TestReadThroughGivesNoSecondOwner(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.CreateNamespaces("mine", "theirs")
	rig.Check(t, c.CreateWidget("mine/w0", samplev1.WidgetSpec{Peer: "theirs/w0"}))
	rig.Check(t, c.CreateWidget("theirs/w0", samplev1.WidgetSpec{}))
	r := c.Replica("a", "--selector="+onlyMine, "--read-through", "--whole-children")
	rig.Eventually(t, "the peer is read through", func() error { return positive(rig.Count(journal.PeerFound, r)["mine/w0"]) })
	_, err := c.Kube.CoreV1().ConfigMaps("theirs").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: "w0", Labels: map[string]string{widget.ChildLabel: "true"}, OwnerReferences: controlledBy(samplev1.SchemeGroupVersion.String(), "Widget", "w0"),
	}}, metav1.CreateOptions{})
	rig.Check(t, err)
	rig.Eventually(t, "the other shard's key is refused", func() error {
		if c.Widgets()["theirs/w0"].Status.ObservedGeneration > 0 {
			t.Fatal("another shard's key was reconciled")
		}
		return equal(strings.Contains(r.Log(), "not held by this replica"), true)
	})
}

func TestMistakesAreLoud(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.CreateNamespaces("mine", "theirs")
	rig.Check(t, c.CreateWidget("mine/w0", samplev1.WidgetSpec{Peer: "theirs/w0"}))

	r := startLocal(t, c.Config, func(ctx context.Context) context.Context { return sharding.WithShardSelector(ctx, onlyMine) })
	for range 3 {
		_, _ = widgetinformer.Get(r.ctx).Lister().Widgets("theirs").Get("w0")
		_, _ = configmapinformer.Get(r.ctx, widget.ChildLabel).Lister().ConfigMaps("theirs").List(labels.Everything())
	}
	lines := r.lines("outside this replica's share")
	for i, texts := range [][]string{{"widgets.sample", "Get of theirs/w0"}, {"configmaps", "List in the namespace theirs"}} {
		for _, text := range append(texts, "error", "e2e.TestMistakesAreLoud", "lookup_test.go", "bucket.Controllers") {
			if len(lines) != 2 || !strings.Contains(lines[i], text) {
				t.Errorf("want a line for each type, the %d. with %q; got %q", i+1, text, lines)
			}
		}
	}

	strict := c.Replica("strict", "--selector="+onlyMine, "--strict-reads")
	if log := func() string { strict.Wait(); return strict.Log() }(); !strings.Contains(log, "WithStrictReads is set") || !strings.Contains(log, "lookUpPeer") {
		t.Errorf("strict mode ended without naming the caller")
	}

	strict = c.Replica("strict-and-wrapped", "--selector="+onlyMine, "--strict-reads", "--wrap", "--component=wrapped")
	if log := func() string { strict.Wait(); return strict.Log() }(); !strings.Contains(log, "(the namespace theirs)") || !strings.Contains(log, "lookUpPeer") {
		t.Errorf("strict mode ended without naming the read that would borrow")
	}

	r = startLocal(t, c.Config, func(ctx context.Context) context.Context { return bucket.WithLeases(ctx, "scopes") }, widgetController(doNothing))
	r.wantOneLine("Sharding informers", "sharded:[configmaps widgets.sample.knshard.github.io]", "whole:[all ducks that sharding.WithShardedDucks does not name chassis.fleet.knshard.github.io]")
	r.leave()

	r = startLocal(t, c.Config, func(ctx context.Context) context.Context {
		return bucket.WithLeases(ctx, "scattered", bucket.ByUID(&samplev1.Widget{}, &corev1.ConfigMap{}))
	}, bucket.Controllers(bucket.For(&samplev1.Widget{}, widget.NewController(widget.Options{Stats: &stats.Recorder{}})))...)
	r.wantOneLine("controlled by another", "error", "bucket.ByOwner", "resource:configmaps", "owner:Widget.sample")
}
