// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"flag"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	kubefactory "knative.dev/pkg/client/injection/kube/informers/factory"
	filteredfactory "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/cache/informertest"
	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/sample/widget"
)

var clientGates = flag.Bool("client-gates", false, "Have TestInformersAgreeWithStock flip each of client-go's feature gates.")

// injectFactories is the part of injection that makes the factories. own, if set, is the
// program's injector for the key of Kubernetes' factory, and runs before the sharded one or after it.
func injectFactories(ctx context.Context, cfg *rest.Config, own injection.InformerFactoryInjector, before bool) context.Context {
	ctx = filteredfactory.WithSelectors(logging.WithLogger(ctx, zap.New(nil, zap.WithFatalHook(zapcore.WriteThenPanic)).Sugar()), widget.ChildLabel)
	for _, inject := range injection.Default.GetClients() {
		ctx = inject(ctx, cfg)
	}
	factories := injection.Default.GetInformerFactories()
	if own != nil {
		at := len(factories)
		if before {
			at = slices.IndexFunc(factories, func(inject injection.InformerFactoryInjector) bool {
				return strings.HasPrefix(adapter.NameOf(inject), "github.com/knshard/knshard/injection/informers/factory.")
			})
		}
		factories = slices.Insert(factories, at, own)
	}
	for _, inject := range factories {
		ctx = inject(ctx)
	}
	for _, inject := range injection.Default.GetDucks() {
		ctx = inject(ctx)
	}
	return ctx
}

func TestInformersAgreeWithStock(t *testing.T) {
	if !*clientGates {
		t.Parallel()
	}
	c := rig.Start(t, rig.Options{})
	setup := func(t *testing.T, sharded bool) (informers.SharedInformerFactory, kubernetes.Interface) {
		ctx := t.Context()
		rig.Check(t, c.Kube.CoreV1().Secrets(metav1.NamespaceDefault).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		if sharded {
			ctx = sharding.WithShardSelector(ctx, selector(t, sharding.NamespaceKey, 0, 1))
		}
		return kubefactory.Get(injectFactories(ctx, c.Config, nil, false)), c.Kube
	}
	compare := func(t *testing.T) {
		informertest.Compare(t, setup, func(t *testing.T, side func(*testing.T)) { t.Run("side", side) })
	}
	if *clientGates {
		informertest.UnderEachGate(t, compare)
	} else {
		compare(t)
	}
}

func TestProgramsOwnFactoryKeepsItsOptions(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	namespaces := scattered(20)
	c.CreateNamespaces(namespaces...)
	for i, namespace := range namespaces {
		labels := map[string]string{"even": map[bool]string{true: "yes"}[i%2 == 0]}
		_, err := c.Kube.CoreV1().Secrets(namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "x", Labels: labels}}, metav1.CreateOptions{})
		rig.Check(t, err)
	}
	stripping := informers.WithTransform(func(obj any) (any, error) { obj.(metav1.Object).SetLabels(nil); return obj, nil })
	selecting := informers.WithTweakListOptions(func(opts *metav1.ListOptions) { opts.LabelSelector = "even=yes" })

	for name, tc := range map[string]struct {
		opts  []informers.SharedInformerOption
		whole bool
	}{
		"a transform":    {[]informers.SharedInformerOption{stripping}, false},
		"and a selector": {[]informers.SharedInformerOption{stripping, selecting}, true},
	} {
		for order, before := range map[string]bool{"first": true, "last": false} {
			t.Run(name+", registered "+order, func(t *testing.T) {
				ctx := sharding.WithShardSelector(t.Context(), selector(t, sharding.NamespaceKey, 0, 2))
				ctx = injectFactories(ctx, c.Config, func(ctx context.Context) context.Context {
					return context.WithValue(ctx, kubefactory.Key{}, informers.NewSharedInformerFactoryWithOptions(kubeclient.Get(ctx), 0, tc.opts...))
				}, before)
				f := kubefactory.Get(ctx)
				store := f.Core().V1().Secrets().Informer().GetStore()
				f.Start(ctx.Done())
				f.WaitForCacheSync(ctx.Done())

				for i, namespace := range namespaces {
					want := sharding.Owns(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}})
					if tc.whole {
						want = i%2 == 0
					}
					cached := slices.Contains(store.ListKeys(), namespace+"/x")
					if obj, _, _ := store.GetByKey(namespace + "/x"); cached != want || cached && obj.(metav1.Object).GetLabels() != nil {
						t.Errorf("in %s it has %v; want an object with no labels: %v", namespace, obj, want)
					}
				}
				whole := adapter.GetParts(ctx).Coverage.Whole()
				if named := slices.Contains(whole, "all from the program's own factory for knative.dev/pkg/client/injection/kube"); named != tc.whole {
					t.Errorf("it says that these are whole: %q", whole)
				}
			})
		}
	}
}
