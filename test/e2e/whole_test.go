// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/client/injection/ducks/duck/v1/addressable"
	filteredfactory "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/resolver"
	"knative.dev/pkg/tracker"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/reconciler/bucket"
	"github.com/knshard/knshard/test/internal/rig"
	fleetv1alpha1 "github.com/knshard/knshard/test/sample/apis/fleet/v1alpha1"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/client/injection/informers/fleet/v1alpha1/chassis"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
	_ "github.com/knshard/knshard/test/sample/client/sharded/informers/factory"
	"github.com/knshard/knshard/test/sample/widget"
)

func TestWhatStaysWhole(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Populate([]string{"mine", "theirs"}, 1, samplev1.WidgetSpec{})
	_, err := c.Sample.FleetOpsV1alpha1().Chassises().Create(t.Context(), &fleetv1alpha1.Chassis{ObjectMeta: metav1.ObjectMeta{Name: "x"}}, metav1.CreateOptions{})
	rig.Check(t, err)
	inject := func(ctx context.Context) (context.Context, []controller.Informer) {
		return injection.Default.SetupInformers(filteredfactory.WithSelectors(ctx, widget.ChildLabel), c.Config)
	}

	ctx, informers := inject(sharding.WithShardSelector(t.Context(), hashrange.Selector{Key: hashrange.Namespace, Ranges: hashrange.Only("mine")}.String()))
	rig.Check(t, controller.StartInformers(ctx.Done(), informers...))
	mine, err := widgetinformer.Get(ctx).Lister().Widgets("mine").Get("w0")
	rig.Check(t, err)
	if _, err := widgetinformer.Get(ctx).Lister().Widgets("theirs").Get("w0"); !sharding.IsNotHeld(err) {
		t.Errorf("the typed informer answers %v for another shard", err)
	}
	if _, err := chassis.Get(ctx).Lister().Get("x"); !sharding.IsNotHeld(err) {
		t.Errorf("fixed mode answers %v for a cluster-scoped object in another shard", err)
	}

	// A resolver works through a duck-typed informer and a tracker.
	setAddress := func(url string) {
		_, err := c.Sample.SampleV1().Widgets("theirs").Patch(ctx, "w0", types.MergePatchType,
			[]byte(`{"status":{"address":{"url":"`+url+`"}}}`), metav1.PatchOptions{}, "status")
		rig.Check(t, err)
	}
	tracked := make(chan types.NamespacedName, 100)
	uris := resolver.NewURIResolverFromTracker(ctx, tracker.New(func(key types.NamespacedName) { tracked <- key }, time.Hour))
	theirs := duckv1.Destination{Ref: &duckv1.KReference{APIVersion: samplev1.SchemeGroupVersion.String(), Kind: "Widget", Namespace: "theirs", Name: "w0"}}
	for _, url := range []string{"http://first.example", "http://second.example"} {
		for len(tracked) > 0 {
			<-tracked
		}
		setAddress(url)
		rig.Eventually(t, "a Widget in another shard resolves to "+url+", and its tracker is told", func() error {
			got, err := uris.URIFromDestinationV1(ctx, theirs, mine)
			return errors.Join(err, equal(got.String(), url), positive(len(tracked)))
		})
	}
	_, ducks, err := addressable.Get(ctx).Get(ctx, samplev1.SchemeGroupVersion.WithResource("widgets"))
	rig.Check(t, err)
	if all, err := ducks.List(labels.Everything()); err != nil || len(all) != 2 {
		t.Errorf("the duck-typed informer has %d Widgets, %v; want both", len(all), err)
	}

	// In lease mode a replica that has no rows yet has every cluster-scoped object.
	ctx, _ = inject(bucket.WithLeases(t.Context(), "whole"))
	rig.Check(t, controller.StartInformers(ctx.Done(), chassis.Get(ctx).Informer()))
	_, err = chassis.Get(ctx).Lister().Get("x")
	rig.Check(t, err)
}
