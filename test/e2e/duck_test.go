// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/client/injection/ducks/duck/v1/addressable"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
	"github.com/knshard/knshard/test/internal/rig"
	fleetv1alpha1 "github.com/knshard/knshard/test/sample/apis/fleet/v1alpha1"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
)

var sinks = schema.GroupVersionResource{Group: "ducks.example.dev", Version: "v1", Resource: "sinks"}

func sinksCRD() []*apiextensionsv1.CustomResourceDefinition {
	return []*apiextensionsv1.CustomResourceDefinition{{
		ObjectMeta: metav1.ObjectMeta{Name: sinks.GroupResource().String()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: sinks.Group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Sink", Plural: sinks.Resource},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			}}},
		},
	}}
}

// startWithSinks starts a cluster with a Widget and a Sink in each namespace.
func startWithSinks(t *testing.T, gate rig.Gate, namespaces []string) (c *rig.Cluster, keys []string) {
	c = rig.Start(t, rig.Options{Gate: gate, CRDs: sinksCRD()})
	keys = c.Populate(namespaces, 1, samplev1.WidgetSpec{})
	rig.Parallel(t, len(namespaces), func(i int) error {
		sink := &unstructured.Unstructured{}
		sink.SetGroupVersionKind(sinks.GroupVersion().WithKind("Sink"))
		sink.SetName("sink")
		_, err := dynamic.NewForConfigOrDie(c.Config).Resource(sinks).Namespace(namespaces[i]).Create(t.Context(), sink, metav1.CreateOptions{})
		return err
	})
	return c, keys
}

// duckReplica counts its reconciles, which list the Sinks beside their key once they are told to.
type duckReplica struct {
	*local
	asks             atomic.Bool
	reconciles       atomic.Int64
	forgotten, found sync.Map
}

func startDuckReplica(t *testing.T, proxy *rig.Proxy, asks bool) *duckReplica {
	r := &duckReplica{}
	r.asks.Store(asks)
	r.local = startLocal(t, proxy.Config, func(ctx context.Context) context.Context {
		return bucket.WithLeases(sharding.WithShardedDucks(ctx, sinks.GroupResource()), "ducks")
	}, widgetController(func(ctx context.Context) func(context.Context, string) error {
		sharding.OnEviction(widgetinformer.Get(ctx).Informer(), func(key types.NamespacedName) { r.forgotten.Store(key.String(), true) })
		ducks := addressable.Get(ctx)
		return func(ctx context.Context, key string) error {
			if r.reconciles.Add(1); !r.asks.Load() {
				return nil
			}
			_, lister, err := ducks.Get(ctx, sinks)
			if err != nil {
				return err
			}
			namespace, _, _ := strings.Cut(key, "/")
			all, err := lister.ByNamespace(namespace).List(labels.Everything())
			if len(all) != 1 && ctx.Err() == nil && r.asks.Load() {
				t.Errorf("%s was reconciled on a half-filled cache", key)
			}
			r.found.Store(key, true)
			return err
		}
	}))
	return r
}

func size(m *sync.Map) (n int) {
	for range m.Range {
		n++
	}
	return n
}

func TestShardedDucks(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c, keys := startWithSinks(t, gate, rig.Tenants(20))
		proxy, slow := c.Proxy(), rig.Delay(time.Second, time.Second)
		proxy.Set(func(w http.ResponseWriter, req *http.Request) bool { return rig.IsList(req, "sinks") && slow(w, req) })
		a := startDuckReplica(t, proxy, false)
		rig.Eventually(t, "every key is reconciled", func() error { return positive(int(a.reconciles.Load()) - len(keys) + 1) })
		c.WaitQuiet()

		before := a.reconciles.Load()
		a.asks.Store(true)
		rig.Check(t, c.TouchWidget(keys[0]))
		rig.Eventually(t, "the first to ask finds its Sink", func() error { return positive(size(&a.found)) })
		if rig.Sleep(t, rig.RetryPeriod); a.reconciles.Load() != before+1 {
			t.Errorf("starting the informer disturbed other keys: %d reconciles, want 1", a.reconciles.Load()-before)
		}

		b := startDuckReplica(t, proxy, true)
		rig.Eventually(t, "the Sinks are divided as the Widgets are, and the giver has forgotten those keys", func() error {
			var errs []error
			for _, r := range []*duckReplica{a, b} {
				informer, _, err := addressable.Get(r.ctx).Get(r.ctx, sinks)
				rig.Check(t, err)
				all := informer.GetStore().List()
				errs = append(errs, equal(len(all), 10))
				for _, obj := range all {
					errs = append(errs, equal(r.ownsWidget(obj.(*duckv1.AddressableType).Namespace, "w0"), true))
				}
			}
			for key := range b.found.Range {
				_, forgotten := a.forgotten.Load(key)
				errs = append(errs, equal(forgotten, true))
			}
			return errors.Join(append(errs, equal(size(&b.found), 10), equal(size(&a.forgotten), 10))...)
		})
		a.leave()
		rig.Eventually(t, "the survivor finds every Sink", func() error { return equal(size(&b.found), len(keys)) })

		b.asks.Store(false)
		crds := apiextensions.NewForConfigOrDie(c.Config).ApiextensionsV1().CustomResourceDefinitions()
		rig.Check(t, crds.Delete(t.Context(), sinks.GroupResource().String(), metav1.DeleteOptions{}))
		b.wantOneLine("cannot read; retrying")
		rig.Sleep(t, 2*rig.RenewDeadline)
		before = b.reconciles.Load()
		rig.Check(t, c.TouchWidget(keys[0]))
		rig.Eventually(t, "keys go on without the CRD", func() error { return positive(int(b.reconciles.Load() - before)) })
	})
}

func TestDucksThatAConstructorAsksFor(t *testing.T) {
	t.Parallel()
	c, _ := startWithSinks(t, rig.GateOff, []string{"mine", "theirs"})
	_, err := c.Sample.FleetOpsV1alpha1().Chassises().Create(t.Context(), &fleetv1alpha1.Chassis{ObjectMeta: metav1.ObjectMeta{Name: "x"}}, metav1.CreateOptions{})
	rig.Check(t, err)
	chassis, absent := fleetv1alpha1.SchemeGroupVersion.WithResource("chassis"), sinks.GroupVersion().WithResource("absent")
	r := startLocal(t, c.Config, func(ctx context.Context) context.Context {
		ctx = sharding.WithReadThrough(ctx, &duckv1.AddressableType{})
		return sharding.WithShardedDucks(sharding.WithShardSelector(ctx, onlyMine), sinks.GroupResource(), chassis.GroupResource(), absent.GroupResource())
	}, widgetController(func(ctx context.Context) func(context.Context, string) error {
		for resource, want := range map[schema.GroupVersionResource]string{
			sinks: "[mine/sink]", chassis: "[x]", corev1.SchemeGroupVersion.WithResource("configmaps"): rig.SystemNamespace,
		} {
			informer, _, err := addressable.Get(ctx).Get(ctx, resource)
			rig.Check(t, err)
			if got := fmt.Sprint(informer.GetStore().ListKeys()); !strings.Contains(got, want) {
				t.Errorf("the duck informer of %s has %s, want %s", resource.Resource, got, want)
			}
		}
		if _, _, err := addressable.Get(ctx).Get(ctx, absent); !apierrors.IsNotFound(err) {
			t.Errorf("a resource that does not exist: %v, want NotFound, as from stock", err)
		}
		return doNothing(ctx)
	}))
	_, lister, err := addressable.Get(r.ctx).Get(r.ctx, sinks)
	rig.Check(t, err)
	if sink, err := lister.ByNamespace("theirs").Get("sink"); err != nil || sink.(*duckv1.AddressableType).Namespace != "theirs" {
		t.Errorf("reading a duck through: %v, %v", sink, err)
	}
	if lines := r.lines("WithReadThrough"); len(lines) > 0 {
		t.Errorf("the log has %q", lines)
	}
}
