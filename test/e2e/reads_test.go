// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/client/injection/ducks/duck/v1/addressable"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap/filtered"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/kmeta"
	"knative.dev/pkg/tracker"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
	"github.com/knshard/knshard/test/sample/widget"
)

// A way is how a reconcile finds the ConfigMap that its Widget refers to. It is
// called by the constructor. What it returns gives nil for one that is absent.
type way func(ctx context.Context, c *rig.Cluster, impl *controller.Impl) finder

type finder func(ctx context.Context, w *samplev1.Widget, namespace, name string) (metav1.Object, error)

func found[T metav1.Object](obj T, err error) (metav1.Object, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

func among[T any](objs []T, namespace, name string) metav1.Object {
	for _, obj := range objs {
		if o, _ := kmeta.DeletionHandlingAccessor(obj); o.GetNamespace() == namespace && o.GetName() == name {
			return o
		}
	}
	return nil
}

// enqueueReferrers has the informer's events enqueue the Widgets that refer to their objects.
func enqueueReferrers(ctx context.Context, informer cache.SharedInformer, impl *controller.Impl) {
	widgets := widgetinformer.Get(ctx).Lister()
	_, _ = informer.AddEventHandler(controller.HandleAll(func(obj any) {
		changed, _ := kmeta.DeletionHandlingAccessor(obj)
		all, _ := widgets.List(labels.Everything())
		for _, w := range all {
			if w.Spec.Peer == changed.GetNamespace() {
				impl.Enqueue(w)
			}
		}
	}))
}

// handled is a way whose changes come through a plain handler.
func handled(prepare func(ctx context.Context, informer cache.SharedIndexInformer) finder) way {
	return func(ctx context.Context, _ *rig.Cluster, impl *controller.Impl) finder {
		informer := configmapinformer.Get(ctx, widget.ChildLabel).Informer()
		enqueueReferrers(ctx, informer, impl)
		return prepare(ctx, informer)
	}
}

var configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")

var ways = map[string]way{
	"get": handled(func(ctx context.Context, _ cache.SharedIndexInformer) finder {
		lister := configmapinformer.Get(ctx, widget.ChildLabel).Lister()
		return func(_ context.Context, _ *samplev1.Widget, namespace, name string) (metav1.Object, error) {
			return found(lister.ConfigMaps(namespace).Get(name))
		}
	}),
	"list": handled(func(ctx context.Context, _ cache.SharedIndexInformer) finder {
		lister := configmapinformer.Get(ctx, widget.ChildLabel).Lister()
		return func(_ context.Context, _ *samplev1.Widget, namespace, name string) (metav1.Object, error) {
			all, err := lister.ConfigMaps(namespace).List(labels.Everything())
			return among(all, namespace, name), err
		}
	}),
	"list-all": handled(func(ctx context.Context, _ cache.SharedIndexInformer) finder {
		lister := configmapinformer.Get(ctx, widget.ChildLabel).Lister()
		return func(_ context.Context, _ *samplev1.Widget, namespace, name string) (metav1.Object, error) {
			all, err := lister.List(labels.Everything())
			return among(all, namespace, name), err
		}
	}),
	"index": handled(func(_ context.Context, informer cache.SharedIndexInformer) finder {
		_ = informer.AddIndexers(cache.Indexers{"name": func(obj any) ([]string, error) { return []string{obj.(metav1.Object).GetName()}, nil }})
		return func(_ context.Context, _ *samplev1.Widget, namespace, name string) (metav1.Object, error) {
			all, err := informer.GetIndexer().ByIndex("name", name)
			return among(all, namespace, name), err
		}
	}),
	"client": handled(func(ctx context.Context, _ cache.SharedIndexInformer) finder {
		client := kubeclient.Get(ctx).CoreV1()
		return func(ctx context.Context, _ *samplev1.Widget, namespace, name string) (metav1.Object, error) {
			return found(client.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{}))
		}
	}),
	"dynamic-client": handled(func(ctx context.Context, _ cache.SharedIndexInformer) finder {
		client := dynamicclient.Get(ctx).Resource(configMaps)
		return func(ctx context.Context, _ *samplev1.Widget, namespace, name string) (metav1.Object, error) {
			return found(client.Namespace(namespace).Get(ctx, name, metav1.GetOptions{}))
		}
	}),
	// The test's own client is none of the replica's, so only the reference tells of this read.
	"tracker": func(ctx context.Context, c *rig.Cluster, impl *controller.Impl) finder {
		changed := controller.EnsureTypeMeta(impl.Tracker.OnChanged, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
		_, _ = configmapinformer.Get(ctx, widget.ChildLabel).Informer().AddEventHandler(controller.HandleAll(changed))
		return func(ctx context.Context, w *samplev1.Widget, namespace, name string) (metav1.Object, error) {
			if err := impl.Tracker.TrackReference(tracker.Reference{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: name}, w); err != nil {
				return nil, err
			}
			return found(c.Kube.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{}))
		}
	},
	"duck": func(ctx context.Context, c *rig.Cluster, impl *controller.Impl) finder {
		informer, lister, err := addressable.Get(ctx).Get(ctx, configMaps)
		rig.Check(c.T, err)
		enqueueReferrers(ctx, informer, impl)
		return func(_ context.Context, _ *samplev1.Widget, namespace, name string) (metav1.Object, error) {
			obj, err := lister.ByNamespace(namespace).Get(name)
			o, _ := obj.(metav1.Object)
			return found(o, err)
		}
	},
}

// referrers are Widgets that each refer to a ConfigMap in another namespace. The ConfigMaps have the component's name.
type referrers struct {
	*rig.Cluster
	t          *testing.T
	component  string
	namespaces []string
	way        way
	// saw has the version that each Widget's last reconcile found, or "".
	saw sync.Map
}

func populateReferrers(c *rig.Cluster) (namespaces []string) {
	namespaces = scattered(12)
	c.CreateNamespaces(namespaces...)
	for i, namespace := range namespaces {
		rig.Check(c.T, c.CreateWidget(namespace+"/w0", samplev1.WidgetSpec{Peer: namespaces[(i+5)%len(namespaces)]}))
	}
	return namespaces
}

func (s *referrers) start(cfg *rest.Config, decorate func(context.Context) context.Context) *local {
	return startLocal(s.t, cfg, decorate, controllerOfWidgets(func(ctx context.Context, impl *controller.Impl) func(context.Context, string) error {
		find, widgets := s.way(ctx, s.Cluster, impl), widgetinformer.Get(ctx).Lister()
		return func(ctx context.Context, key string) error {
			namespace, name, _ := strings.Cut(key, "/")
			w, err := widgets.Widgets(namespace).Get(name)
			if err != nil {
				return err
			}
			obj, err := find(ctx, w, w.Spec.Peer, s.component)
			switch {
			case sharding.IsNotHeld(err):
				s.t.Errorf("%s: %v", key, err)
			case err != nil:
			case obj == nil:
				s.saw.Store(w.Spec.Peer, "")
			default:
				s.saw.Store(w.Spec.Peer, obj.GetResourceVersion())
			}
			return err
		}
	}))
}

// change creates, updates or deletes every ConfigMap, and waits until each Widget has seen that.
func (s *referrers) change(verb string) {
	s.t.Helper()
	want := map[string]string{}
	for _, namespace := range s.namespaces {
		client := s.Kube.CoreV1().ConfigMaps(namespace)
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.component, Labels: map[string]string{widget.ChildLabel: "true"}}}
		cm.Data = map[string]string{"at": time.Now().String()}
		var err error
		switch verb {
		case "create":
			cm, err = client.Create(s.t.Context(), cm, metav1.CreateOptions{})
		case "update":
			cm, err = client.Update(s.t.Context(), cm, metav1.UpdateOptions{})
		case "delete":
			err = client.Delete(s.t.Context(), cm.Name, metav1.DeleteOptions{})
		}
		rig.Check(s.t, err)
		want[namespace] = cm.ResourceVersion
	}
	rig.EventuallyWithin(s.t, time.Minute+30*time.Second, "every referrer has seen the "+verb, func() (err error) {
		for namespace, version := range want {
			if saw, ok := s.saw.Load(namespace); !ok || saw != version {
				err = errors.Join(err, fmt.Errorf("the referrer of %s has seen %q, and not %q", namespace, saw, version))
			}
		}
		return err
	})
}

// waitDivided waits until each replica owns some of the Widgets, and all are owned.
func waitDivided(t *testing.T, c *rig.Cluster, replicas ...*local) {
	t.Helper()
	widgets := c.Widgets()
	rig.Eventually(t, "the Widgets are divided", func() (err error) {
		total := 0
		for _, r := range replicas {
			owned := 0
			for _, w := range widgets {
				if sharding.Owns(r.ctx, w) {
					owned++
				}
			}
			total += owned
			err = errors.Join(err, positive(owned))
		}
		return errors.Join(err, equal(total, len(widgets)))
	})
}

// throughMoves reads while one replica has everything, so that what was read moves away from keys that stay.
func (s *referrers) throughMoves(cfg *rest.Config, opts ...bucket.Option) {
	start := func() *local {
		return s.start(cfg, func(ctx context.Context) context.Context {
			if strings.Contains(s.component, "duck") {
				ctx = sharding.WithShardedDucks(ctx, configMaps.GroupResource())
			}
			return bucket.WithLeases(ctx, s.component, opts...)
		})
	}
	a := start()
	s.change("none")
	b := start()
	waitDivided(s.t, s.Cluster, a, b)
	s.change("create")
	s.change("update")
	s.change("delete")
	third := start()
	a.leave()
	<-a.ctx.Done()
	waitDivided(s.t, s.Cluster, b, third)
	s.change("create")
	s.change("delete")
}

// together runs subtests at once, however few may run in parallel.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

func TestReadsAnswerAsUnderStockAndTheirChangesArrive(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		namespaces, tests := populateReferrers(c), map[string]func(*testing.T){}
		add := func(component, way string, run func(*referrers)) {
			tests[component] = func(t *testing.T) {
				run(&referrers{Cluster: c, t: t, component: component, namespaces: namespaces, way: ways[way]})
			}
		}
		for way := range ways {
			add(way, way, func(s *referrers) { s.throughMoves(c.Config) })
		}
		together(t, tests)

		clear(tests)
		for _, way := range []string{"get", "tracker", "client"} {
			add("owner-"+way, way, func(s *referrers) { s.throughMoves(c.Config, bucket.ByOwner(&samplev1.Widget{}, &corev1.ConfigMap{})) })
		}
		add("uid-get", "get", func(s *referrers) { s.throughMoves(c.Config, bucket.ByUID(&samplev1.Widget{}, &corev1.ConfigMap{})) })
		for _, key := range []sharding.Key{sharding.NamespaceKey, sharding.UIDKey} {
			for _, way := range []string{"get", "list", "list-all", "tracker"} {
				add(fmt.Sprint("fixed-", key, "-", way), way, func(s *referrers) {
					for i := range 2 {
						s.start(c.Config, func(ctx context.Context) context.Context {
							return sharding.WithShardSelector(ctx, selector(s.t, key, i, 2))
						})
					}
					for _, verb := range []string{"none", "create", "update", "delete"} {
						s.change(verb)
					}
				})
			}
		}
		together(t, tests)
	})
}

func TestReadsOnASlowAndFlakyServer(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	namespaces, proxy, tests := populateReferrers(c), c.Proxy(), map[string]func(*testing.T){}
	c.SetTiming(time.Minute, 40*time.Second, 10*time.Second)
	faults := rig.Chain(rig.Delay(50*time.Millisecond, 500*time.Millisecond), rig.Scatter(0.15, apierrors.NewInternalError(errors.New("flaky"))))
	proxy.Set(func(w http.ResponseWriter, req *http.Request) bool {
		// A replica reads its timings once, when it starts.
		return !strings.HasSuffix(req.URL.Path, "/config-leader-election") && faults(w, req)
	})
	for _, way := range []string{"get", "list-all", "client"} {
		tests[way] = func(t *testing.T) {
			(&referrers{Cluster: c, t: t, component: way, namespaces: namespaces, way: ways[way]}).throughMoves(proxy.Config)
		}
	}
	together(t, tests)
}

func TestReconcileIsRetriedIfItSwallowsAFailedGet(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Populate([]string{"mine", "theirs"}, 1, samplev1.WidgetSpec{})
	proxy := c.Proxy()
	proxy.Set(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.Contains(req.URL.Path, "/theirs/") && rig.Refuse(w, apierrors.NewServiceUnavailable("it is down"))
	})
	var mu sync.Mutex
	var answers []string
	startLocal(t, proxy.Config, func(ctx context.Context) context.Context { return sharding.WithShardSelector(ctx, onlyMine) },
		widgetController(func(ctx context.Context) func(context.Context, string) error {
			widgets := widgetinformer.Get(ctx).Lister()
			return func(context.Context, string) error {
				_, err := widgets.Widgets("theirs").Get("w0")
				mu.Lock()
				defer mu.Unlock()
				answers = append(answers, fmt.Sprint(err))
				return controller.NewPermanentError(err)
			}
		}))
	had := func(text string) error {
		mu.Lock()
		defer mu.Unlock()
		return equal(slices.ContainsFunc(answers, func(answer string) bool { return strings.Contains(answer, text) }), true)
	}
	rig.Eventually(t, "a Get returns the cause", func() error { return had("it is down") })
	proxy.Switch(nil)
	rig.Eventually(t, "a later one finds the object", func() error { return had("<nil>") })
}
