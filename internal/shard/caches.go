// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shard

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/system"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/metrics"
	"github.com/knshard/knshard/internal/probe"
	"github.com/knshard/knshard/internal/shardcache"
)

// Source is what one informer reads.
type Source struct {
	Object     runtime.Object
	Resource   schema.GroupVersionResource
	Namespaced bool
	// Namespace and LabelSelector are already applied by List and Watch.
	Namespace, LabelSelector string

	List  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Informer is a sharded informer and its source.
type Informer struct {
	*shardcache.Informer
	Source Source
}

// Name returns the resource as kubectl spells it.
func (i Informer) Name() string {
	return i.Source.Resource.GroupResource().String()
}

// Caches are the sharded informers of one process.
type Caches struct {
	Mode *Mode
	// Config is for the real API server. It is nil among fake clients.
	Config *rest.Config

	whole  Types
	probe  *probe.Probe
	log    atomic.Pointer[zap.SugaredLogger]
	survey survey

	mu        sync.Mutex
	informers []Informer
	held      hashrange.Set
	coverage  coverage
	// byName are primary types that are whole under the UID key.
	byName Types
}

type cachesKey struct{}

// CachesFrom returns the process's sharded informers, or nil if sharding is off.
func CachesFrom(ctx context.Context) *Caches {
	c, _ := ctx.Value(cachesKey{}).(*Caches)
	return c
}

// Attach makes c the Caches of ctx.
func (c *Caches) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, cachesKey{}, c)
}

func newCaches(ctx context.Context, cfg *rest.Config) *Caches {
	c := &Caches{Mode: ModeFrom(ctx), Config: cfg, whole: wholeFrom(ctx)}
	c.UseLogger(ctx)
	return c
}

// Log returns the logger.
func (c *Caches) Log() *zap.SugaredLogger {
	return c.log.Load()
}

// UseLogger switches to ctx's logger. sharedmain makes its own only after injection.
func (c *Caches) UseLogger(ctx context.Context) {
	c.log.Store(logging.FromContext(ctx).Named("shard"))
}

// Shards reports whether informers for obj's type are sharded.
func (c *Caches) Shards(obj runtime.Object, namespaced bool) bool {
	switch {
	case c.whole.Has(obj):
		return false
	case c.Mode.Leases == nil:
		return true
	case c.Mode.Key == hashrange.UID:
		return c.Mode.Named.Has(obj)
	default:
		return namespaced
	}
}

// NewInformer returns a sharded informer for s.
func (c *Caches) NewInformer(s Source, resync time.Duration) Informer {
	i := Informer{Source: s}
	cfg := shardcache.Config{Name: i.Name(), Key: c.Mode.Key, Fixed: c.Mode.Fixed, List: s.List, Watch: s.Watch, Resync: resync, Log: c.Log}
	if c.probe != nil {
		cfg.Support = c.probe
	}
	if leases := c.Mode.Leases; leases != nil {
		cfg.Changed = leases.Wake
		if c.Mode.Key == hashrange.Namespace {
			cfg.Home = system.Namespace()
		}
	}
	i.Informer = shardcache.New(cfg)

	c.mu.Lock()
	defer c.mu.Unlock()
	i.Hold(c.held)
	c.informers = append(c.informers, i)
	return i
}

// Informers returns the sharded informers made so far.
func (c *Caches) Informers() []Informer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.informers)
}

// running leaves out informers that were made but not run, which would never sync.
func (c *Caches) running() []Informer {
	return slices.DeleteFunc(c.Informers(), func(i Informer) bool { return !i.Started() })
}

// HashByName makes the objects of obj's type belong where their key's hash does.
func (c *Caches) HashByName(obj runtime.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byName = c.byName.With(obj)
}

// Hash returns the hash that decides who owns obj.
func (c *Caches) Hash(obj metav1.Object) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName[reflect.TypeOf(obj)] {
		return NameHash(obj.GetNamespace(), obj.GetName())
	}
	return c.Mode.Key.Hash(obj)
}

// NameHash places a key that has no sharded object under the UID key.
func NameHash(namespace, name string) uint64 {
	return hashrange.Hash(namespace + "/" + name)
}

// Hold implements lease.Caches.
func (c *Caches) Hold(ranges hashrange.Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = ranges
	for _, i := range c.informers {
		i.Hold(ranges)
	}
}

// Holds reports whether hash is in the ranges last given to Hold.
func (c *Caches) Holds(hash uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held.Has(hash)
}

// Synced implements lease.Caches.
func (c *Caches) Synced() (hashrange.Set, error) {
	c.mu.Lock()
	synced := c.held
	c.mu.Unlock()
	var errs []error
	for _, i := range c.running() {
		ranges, err := i.Synced()
		synced, errs = synced.Intersect(ranges), append(errs, err)
	}
	return synced, errors.Join(errs...)
}

// Load implements lease.Caches.
func (c *Caches) Load(ranges hashrange.Set) (points balance.Points, largest string) {
	weights, most := map[uint64]int{}, 0
	for _, i := range c.running() {
		i.Each(func(namespace string, hash uint64) {
			if !ranges.Has(hash) {
				return
			}
			weights[hash]++
			if n := weights[hash]; c.Mode.Key == hashrange.Namespace && (n > most || n == most && namespace < largest) {
				largest, most = namespace, n
			}
		})
	}
	return balance.NewPoints(weights), largest
}

// Fallback implements lease.Caches.
func (c *Caches) Fallback() bool {
	filters, _ := c.probe.Filters()
	return !filters
}

func (c *Caches) snapshot() metrics.Caches {
	s := metrics.Caches{Fallback: c.Fallback(), ByResource: map[string]shardcache.Stats{}}
	for _, i := range c.running() {
		sum, stats := s.ByResource[i.Name()], i.Stats()
		s.ByResource[i.Name()] = shardcache.Stats{
			Objects: sum.Objects + stats.Objects, Dropped: sum.Dropped + stats.Dropped, NotHeld: sum.NotHeld + stats.NotHeld,
		}
	}
	return s
}
