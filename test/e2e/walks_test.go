// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap/filtered"
	kubefactory "knative.dev/pkg/client/injection/kube/informers/factory"
	"knative.dev/pkg/controller"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
	"github.com/knshard/knshard/test/sample/widget"
)

// Strict reads would stop the test at the first loan. Promote's walk is in every test of the sample.
func TestWalksWidenNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(scattered(12), 1, samplev1.WidgetSpec{})
	createChildren(c, keys)
	var walks atomic.Int64
	start := func() (*local, *sdkmetric.ManualReader) {
		reader := sdkmetric.NewManualReader()
		return startLocal(t, c.Config, func(ctx context.Context) context.Context {
			return bucket.WithLeases(sharding.WithShareLists(sharding.WithStrictReads(ctx), &corev1.ConfigMap{}), "walks")
		}, controllerOfWidgets(func(ctx context.Context, impl *controller.Impl) func(context.Context, string) error {
			widgets, children := widgetinformer.Get(ctx), configmapinformer.Get(ctx, widget.ChildLabel).Lister()
			// Namespaces are whole, so every replica hears of each.
			namespaces := kubefactory.Get(ctx).Core().V1().Namespaces().Informer()
			go namespaces.RunWithContext(ctx)
			_, _ = namespaces.AddEventHandler(controller.HandleAll(func(obj any) {
				_, _ = widgets.Lister().List(labels.Everything())
				_, _ = widgets.Lister().Widgets(obj.(metav1.Object).GetName()).List(labels.Everything())
				impl.GlobalResync(widgets.Informer())
				walks.Add(1)
			}))
			_, err := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("test").Int64ObservableGauge("widgets",
				metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
					all, err := widgets.Lister().List(labels.Everything())
					o.Observe(int64(len(all)))
					return err
				}))
			rig.Check(t, err)
			return func(context.Context, string) error {
				_, err := children.List(labels.Everything())
				return err
			}
		})), reader
	}
	a, gaugeOfA := start()
	b, gaugeOfB := start()
	waitDivided(t, c, a, b)
	before := walks.Load()
	c.CreateNamespaces(rig.Tenants(4)...)
	rig.Eventually(t, "the handlers have walked", func() error { return positive(int(walks.Load()-before) - 7) })
	rig.Eventually(t, "the gauges and the caches add up", func() error {
		var gauged, cached int
		for r, gauge := range map[*local]*sdkmetric.ManualReader{a: gaugeOfA, b: gaugeOfB} {
			var data metricdata.ResourceMetrics
			rig.Check(t, gauge.Collect(t.Context(), &data))
			gauged += int(data.ScopeMetrics[0].Metrics[0].Data.(metricdata.Gauge[int64]).DataPoints[0].Value)
			cached += len(widgetinformer.Get(r.ctx).Informer().GetStore().List())
			cached += len(configmapinformer.Get(r.ctx, widget.ChildLabel).Informer().GetStore().List())
		}
		return errors.Join(equal(gauged, len(keys)), equal(cached, 2*len(keys)))
	})
}

func TestReadThatMakesATypeWholeIsNamedOnce(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Populate([]string{"mine", "theirs"}, 1, samplev1.WidgetSpec{})
	r := startLocal(t, c.Config, func(ctx context.Context) context.Context { return sharding.WithShardSelector(ctx, onlyMine) }, widgetController(doNothing))
	for range 3 {
		all, err := widgetinformer.Get(r.ctx).Lister().List(labels.Everything())
		rig.Check(t, errors.Join(err, equal(len(all), 2)))
	}
	r.wantOneLine("made a type whole", "widgets.sample", "TestReadThatMakesATypeWholeIsNamedOnce", "walks_test.go", "WithShareLists")
}

func TestWhatIsBorrowedShowsAndIsDropped(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2)
	mine, theirs, p := s.keysOf(s.victim)[0], s.keysOf(s.Replicas[1])[0], newPlugin(t, s.Cluster)
	rig.Check(t, s.PatchWidget(mine, `{"spec":{"peer":"`+theirs+`"}}`))
	p.shows("Borrowed by a: 1 of widgets.sample.knshard.github.io (")
	rig.Check(t, s.PatchWidget(mine, `{"spec":{"peer":null}}`))
	s.WaitExact(s.Replicas...)
	s.CheckSafety(s.Replicas...)
}
