// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/probe"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
	"github.com/knshard/knshard/test/internal/rig"
)

// history checks the order of each object's events.
type history struct {
	t       *testing.T
	mu      sync.Mutex
	version map[types.UID]int
	deleted map[types.UID]bool
}

func (h *history) hear(obj any, deleted bool) {
	tombstone, missed := obj.(cache.DeletedFinalStateUnknown)
	if missed {
		obj = tombstone.Obj
	}
	cm := obj.(*corev1.ConfigMap)
	version, _ := strconv.Atoi(cm.ResourceVersion)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.deleted[cm.UID] || version < h.version[cm.UID] {
		h.t.Errorf("out of order: %s/%s at %d, after %d (deleted: %v)", cm.Namespace, cm.Name, version, h.version[cm.UID], h.deleted[cm.UID])
	}
	h.version[cm.UID], h.deleted[cm.UID] = version, deleted
}

func TestRangesChangeUnderChurn(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		namespaces := scattered(16)
		c.CreateNamespaces(namespaces...)
		// Small, slow pages make reads span many events.
		smallPages := func(_ http.ResponseWriter, req *http.Request) bool {
			if rig.IsList(req, "configmaps") {
				rig.SetQuery(req, "limit", "8")
				time.Sleep(5 * time.Millisecond)
			}
			return false
		}
		unfilteredWatches := func(w http.ResponseWriter, req *http.Request) bool {
			if rig.IsWatch(req, "configmaps") {
				rig.SetQuery(req, "shardSelector", "")
				rig.SetQuery(req, "fieldSelector", "")
			}
			return smallPages(w, req)
		}
		var exclusions atomic.Int64
		counting := func(w http.ResponseWriter, req *http.Request) bool {
			if rig.IsWatch(req, "configmaps") && excludes(req) {
				exclusions.Add(1)
			}
			return smallPages(w, req)
		}
		churnRanges(t, c, namespaces, hashrange.Namespace, counting, 1)
		if n := exclusions.Load(); gate == rig.GateOn && n > 0 || gate == rig.GateOff && n < 20 {
			t.Errorf("%d watches excluded namespaces", n)
		}
		churnRanges(t, c, namespaces, hashrange.UID, smallPages, 2)
		churnRanges(t, c, namespaces, hashrange.Namespace, unfilteredWatches, 3)
		if gate == rig.GateOn {
			churnRanges(t, c, namespaces, hashrange.Owner, smallPages, 5)
		} else {
			churnRanges(t, c, namespaces, hashrange.Namespace, rig.Chain(rig.LimitURL(650), smallPages), 4)
		}
	})
}

func churnRanges(t *testing.T, c *rig.Cluster, namespaces []string, key hashrange.Key, rule rig.Rule, seed uint64) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	proxy := c.Proxy()
	proxy.Set(rule)
	client := kubernetes.NewForConfigOrDie(proxy.Config).CoreV1()
	support := probe.New(c.Leases())
	go support.Run(ctx, slog.New(slog.DiscardHandler))
	cfg := shardcache.Config{
		Name: "configmaps", Key: key, Support: support, Log: slog.New(slog.DiscardHandler),
		List: func(ctx context.Context, r shardcache.Request) (runtime.Object, error) {
			r.Options.ShardSelector = r.ShardSelector
			return client.ConfigMaps(r.Namespace).List(ctx, r.Options)
		},
		Watch: func(ctx context.Context, r shardcache.Request) (watch.Interface, error) {
			r.Options.ShardSelector = r.ShardSelector
			return client.ConfigMaps(r.Namespace).Watch(ctx, r.Options)
		},
	}
	place := func(obj metav1.Object) hashrange.Place { return hashrange.At(key.Hash(obj)) }
	if key == hashrange.Owner {
		kinds := ownership.Kinds{{Kind: "ConfigMap", Reconciled: true}}
		place = func(obj metav1.Object) hashrange.Place { return kinds.Place(kinds[0].GroupKind(), obj) }
		cfg.Place, cfg.Support = place, nil
	}
	if key == hashrange.Namespace {
		cfg.Names = &exclusion.Names{}
		watcher := exclusion.NewWatcher(cfg.Names, metadata.NewForConfigOrDie(c.Config).Resource(corev1.SchemeGroupVersion.WithResource("namespaces")))
		cfg.WantNames = watcher.Want
		go watcher.Run(ctx, slog.New(slog.DiscardHandler))
	}
	informer := shardcache.New(cfg)
	h := &history{t: t, version: map[types.UID]int{}, deleted: map[types.UID]bool{}}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { h.hear(obj, false) },
		UpdateFunc: func(_, obj any) { h.hear(obj, false) },
		DeleteFunc: func(obj any) { h.hear(obj, true) },
	})
	rig.Check(t, err)
	go informer.RunWithContext(ctx)

	churning, stop := context.WithCancel(ctx)
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for writer := range uint64(2) {
		writers.Go(func() { churn(churning, t, c, namespaces, rand.New(rand.NewPCG(seed, writer))) })
	}
	writers.Go(func() { churnNamespaces(churning, t, c, namespaces, rand.New(rand.NewPCG(seed, 98))) })
	rng := rand.New(rand.NewPCG(seed, 99))
	var ranges hashrange.Set
	synced := func() error { return equal(informer.Status().Synced.String(), ranges.String()) }
	for range 100 {
		toggle := hashrange.Set{hashrange.Equal(rng.Uint64N(8), 8)}
		ranges = ranges.Union(toggle).Minus(ranges.Intersect(toggle))
		informer.Hold(ranges, nil)
		switch rng.IntN(8) {
		case 0:
			proxy.Set(rule) // cuts the watch
		case 1, 2, 3:
			rig.Eventually(t, "the ranges are synced", synced)
		default:
			rig.Sleep(t, time.Duration(rng.IntN(30))*time.Millisecond)
		}
	}
	stop()
	writers.Wait()

	list, err := c.Kube.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{})
	rig.Check(t, err)
	want := map[types.UID]string{}
	for _, cm := range list.Items {
		if place(&cm).In(ranges) {
			want[cm.UID] = cm.ResourceVersion
		}
	}
	cached := func() error {
		got := map[types.UID]string{}
		for _, obj := range informer.GetStore().List() {
			got[obj.(metav1.Object).GetUID()] = obj.(metav1.Object).GetResourceVersion()
		}
		return equal(cmp.Diff(want, got), "")
	}
	rig.Eventually(t, "the cache equals a fresh list", cached)
	h.mu.Lock()
	for _, cm := range list.Items {
		if h.deleted[cm.UID] {
			t.Errorf("a delete handler fired for %s/%s, which is live", cm.Namespace, cm.Name)
		}
	}
	if len(want) == 0 || len(h.version) <= len(want) {
		t.Errorf("seed %d shows nothing: %d objects at the end, of %d seen", seed, len(want), len(h.version))
	}
	h.mu.Unlock()

	// The last reads may have hidden a watch that leaves something out. Only the watch can show these deletions.
	rig.Eventually(t, "the ranges are synced", synced)
	for _, cm := range list.Items {
		if _, held := want[cm.UID]; held && slices.Contains(namespaces, cm.Namespace) {
			rig.Check(t, c.Kube.CoreV1().ConfigMaps(cm.Namespace).Delete(ctx, cm.Name, metav1.DeleteOptions{}))
			delete(want, cm.UID)
		}
	}
	rig.Eventually(t, "the cache equals a fresh list", cached)
}

// churn creates, updates and deletes a small set of names, so that they are
// reused. It writes each a few times in a row, so that a replay shows.
func churn(ctx context.Context, t *testing.T, c *rig.Cluster, namespaces []string, rng *rand.Rand) {
	var key metav1.ObjectMeta
	for i := 0; ctx.Err() == nil; i++ {
		if i%5 == 0 {
			key = metav1.ObjectMeta{Namespace: namespaces[rng.IntN(len(namespaces))], Name: fmt.Sprint("cm", rng.IntN(6))}
		}
		client := c.Kube.CoreV1().ConfigMaps(key.Namespace)
		cm := &corev1.ConfigMap{ObjectMeta: key, Data: map[string]string{"i": strconv.Itoa(i)}}
		if rng.IntN(3) > 0 {
			cm.OwnerReferences = controlledBy("v1", "ConfigMap", fmt.Sprint("cm", rng.IntN(6)))
		}
		// A write in flight is not cancelled, or it could land after the last list.
		var err error
		if rng.IntN(4) == 0 {
			err = client.Delete(t.Context(), cm.Name, metav1.DeleteOptions{})
		} else if _, err = client.Update(t.Context(), cm, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
			_, err = client.Create(t.Context(), cm, metav1.CreateOptions{})
		}
		if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) &&
			!apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			t.Error(err)
		}
	}
}

// churnNamespaces deletes namespaces, and creates them again. No controller
// empties them, so their objects outlive them, as when a finalizer is removed by force.
func churnNamespaces(ctx context.Context, t *testing.T, c *rig.Cluster, namespaces []string, rng *rand.Rand) {
	client := c.Kube.CoreV1().Namespaces()
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaces[rng.IntN(len(namespaces))]}}
		_, err := client.Create(t.Context(), ns, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			if err = nil; rng.IntN(3) == 0 {
				err = removeNamespace(t.Context(), c, ns.Name)
			}
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func removeNamespace(ctx context.Context, c *rig.Cluster, name string) error {
	client := c.Kube.CoreV1().Namespaces()
	if err := client.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	ns, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	ns.Spec.Finalizers = nil
	_, err = client.Finalize(ctx, ns, metav1.UpdateOptions{})
	return err
}
