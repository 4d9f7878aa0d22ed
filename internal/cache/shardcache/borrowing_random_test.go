// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// quarters are the rows. Each has one of the namespaces, under the namespace key.
const quarters = 4

var spreadNamespaces = func() (namespaces [quarters]string) {
	for i := range 100 {
		name := fmt.Sprint(i, "-namespace")
		namespaces[hashrange.Hash(name)>>62] = name
	}
	return namespaces
}()

// world is a replica with one controller, whose keys are the rows.
type world struct {
	*replica
	rng *rand.Rand

	mu   sync.Mutex
	rows [quarters]row
	// heard has when the handler last heard of each key, by a clock that every event advances.
	heard map[string]int
	clock int
}

type row struct {
	held, warm bool
	// won is the server's version when the row became held, and term counts such times.
	won, term int
	running   bool
	// saw has the version of each key that its last reconcile depends on, or "" if that was absent, and began when that was.
	saw   map[string]string
	began int
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func allKeys() (keys []string) {
	for _, namespace := range spreadNamespaces {
		keys = append(keys, namespace+"/x", namespace+"/y")
	}
	return keys
}

func (w *world) pick() string {
	return allKeys()[w.rng.IntN(2*quarters)]
}

func (w *world) hear(obj any, deleted bool) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	cm := obj.(*corev1.ConfigMap)
	key := keyOf(cm).String()
	if deleted && w.server.since(w.server.now())[0][key].UID == cm.UID {
		w.t.Errorf("a false deletion of %s", key)
	}
	w.locked(func() {
		w.clock++
		w.heard[key] = w.clock
	})
}

func (w *world) move(i int, held, warm bool) {
	var ranges [2]hashrange.Set
	w.locked(func() {
		r := &w.rows[i]
		if held != r.held {
			*r = row{won: w.server.now(), term: r.term + 1, running: r.running}
		}
		r.held = held
		r.warm = warm && !held
		for j, r := range w.rows {
			for kind, has := range []bool{r.held, r.warm} {
				if has {
					ranges[kind] = ranges[kind].Union(hashrange.Set{hashrange.Equal(uint64(j), quarters)})
				}
			}
		}
	})
	w.assign(ranges[0], ranges[1])
}

// lookup reads once, and returns the version of each key that it tells of.
type lookup func() (map[string]string, error)

func (w *world) randomLookup() lookup {
	key, roll := w.pick(), w.rng.IntN(10)
	name := ParseKey(key)
	if roll < 7 || w.cfg.ShareLists {
		return func() (map[string]string, error) {
			obj, err := w.lister.ConfigMaps(name.Namespace).Get(name.Name)
			if err == nil {
				return map[string]string{key: obj.ResourceVersion}, nil
			}
			if apierrors.IsNotFound(err) {
				return map[string]string{key: ""}, nil
			}
			return nil, err
		}
	}
	if roll == 9 {
		name.Namespace = metav1.NamespaceAll
	}
	return func() (map[string]string, error) {
		saw := map[string]string{}
		for _, key := range allKeys() {
			if name.Namespace == "" || ParseKey(key).Namespace == name.Namespace {
				saw[key] = ""
			}
		}
		objs, err := w.lister.ConfigMaps(name.Namespace).List(labels.Everything())
		for _, obj := range objs {
			saw[keyOf(obj).String()] = obj.ResourceVersion
		}
		return saw, err
	}
}

// reconcileRow starts a reconcile, if the row is admitted, and holds each answer to the states since it was won.
func (w *world) reconcileRow(i int, lookups ...lookup) {
	subject := readers.Subject{Key: types.NamespacedName{Namespace: spreadNamespaces[i], Name: "key"}, Place: hashrange.At(hashrange.Hash(spreadNamespaces[i]))}
	var at row
	var began int
	w.locked(func() {
		at = w.rows[i]
		began = w.clock
	})
	if !at.held || at.running || !w.Status().Synced.Has(subject.Place.Hash) {
		return
	}
	w.locked(func() { w.rows[i].running = true })
	go func() {
		saw := map[string]string{}
		err := w.table.Reconcile(context.Background(), subject, func(context.Context) bool {
			for _, look := range lookups {
				answers, err := look()
				if errors.Is(err, ErrNotHeld) {
					w.t.Errorf("no answer: %v", err)
				}
				w.check(i, at, answers)
				maps.Copy(saw, answers)
			}
			return true
		})
		w.locked(func() {
			r := &w.rows[i]
			r.running = false
			if r.term == at.term && err == nil {
				r.saw = saw
				r.began = began
			}
		})
	}()
}

func (w *world) check(i int, at row, answers map[string]string) {
	for key, version := range answers {
		if !slices.ContainsFunc(w.server.since(at.won), func(state map[string]corev1.ConfigMap) bool { return state[key].ResourceVersion == version }) {
			w.locked(func() {
				// A reconcile whose row has gone has no admission to be held to.
				if w.rows[i].term == at.term {
					w.t.Errorf("wrong answer for %s: version %q, which no state since %d has", key, version, at.won)
				}
			})
		}
	}
}

func (w *world) step() {
	switch roll := w.rng.IntN(100); {
	case roll < 10:
		owner := ParseKey(w.pick())
		w.server.put(w.pick(), metav1.OwnerReference{Name: owner.Namespace})
	case roll < 14:
		w.server.remove(w.pick())
	case roll < 28:
		w.server.send(w.rng.IntN(3) == 0)
	case roll < 64:
		w.server.answer(w.rng.IntN, nil)
	case roll < 80:
		var lookups []lookup
		for range w.rng.IntN(3) {
			lookups = append(lookups, w.randomLookup())
		}
		w.reconcileRow(w.rng.IntN(quarters), lookups...)
	case roll < 86:
		w.move(w.rng.IntN(quarters), w.rng.IntN(2) == 0, w.rng.IntN(2) == 0)
	case roll < 89:
		w.server.answer(w.rng.IntN, []error{apierrors.NewResourceExpired("too old"), apierrors.NewTooManyRequestsError("busy")}[w.rng.IntN(2)])
	case roll < 90:
		w.server.eachWatch(func(f *follower) { f.Error(new(apierrors.NewResourceExpired("too old").Status())) })
	case roll < 91:
		w.server.eachWatch((*follower).Stop)
	default:
		time.Sleep(time.Duration(w.rng.ExpFloat64() * float64(time.Second)))
	}
	synctest.Wait()
}

// settle lets the server answer everything.
func (w *world) settle() {
	for range 12 {
		for w.server.answer(w.rng.IntN, nil) || w.server.send(true) {
			synctest.Wait()
		}
		w.Retry()
		time.Sleep(time.Second)
		synctest.Wait()
	}
}

// wantHeard fails if what a key last read has changed, and the handler has not heard of that name since.
func (w *world) wantHeard() {
	state := w.server.since(w.server.now())[0]
	w.locked(func() {
		for i, r := range w.rows {
			if r.running {
				w.t.Errorf("the reconcile of row %d has not ended", i)
			}
			for key, version := range r.saw {
				if state[key].ResourceVersion != version && w.heard[key] <= r.began {
					w.t.Errorf("a lost change: row %d saw %s at %q, and it is now at %q", i, key, version, state[key].ResourceVersion)
				}
			}
		}
	})
}

// wantCurrent fails if anything that is cached has since changed on the server.
func (w *world) wantCurrent() {
	state := w.server.since(w.server.now())[0]
	for _, obj := range w.GetStore().List() {
		cm := obj.(*corev1.ConfigMap)
		if key := keyOf(cm).String(); cm.ResourceVersion != state[key].ResourceVersion {
			w.t.Errorf("a stale object: %s is cached at %q, and is now at %q", key, cm.ResourceVersion, state[key].ResourceVersion)
		}
	}
}

// wantStillWatched changes everything, and wants all that any key depends on to be heard of.
func (w *world) wantStillWatched() {
	state := w.server.since(w.server.now())[0]
	w.locked(func() {
		for i := range w.rows {
			w.rows[i].began = w.clock
			// A key that has heard of a change would have read again.
			maps.DeleteFunc(w.rows[i].saw, func(key, version string) bool { return state[key].ResourceVersion != version })
		}
	})
	for _, key := range allKeys() {
		w.server.put(key, metav1.OwnerReference{Name: spreadNamespaces[w.rng.IntN(quarters)]})
	}
	w.settle()
	w.wantHeard()
}

// wantOnlyTheShare has every key stop reading.
func (w *world) wantOnlyTheShare() {
	for i := range quarters {
		w.move(i, w.rows[i].held, false)
		w.reconcileRow(i)
	}
	time.Sleep(3 * w.cfg.Readers.Linger())
	w.settle()
	var want []string
	for key, obj := range w.server.since(w.server.now())[0] {
		if w.cfg.Place(&obj).In(w.share().Union(w.cfg.always())) {
			want = append(want, key)
		}
	}
	slices.Sort(want)
	w.wantCached(want...)
	if b := w.Status().Borrowed; b.Objects != 0 || b.Bytes != 0 || b.Whole {
		w.t.Errorf("still borrowed: %+v", b)
	}
}

func TestReadsAtRandom(t *testing.T) {
	for name, cfg := range map[string]func() Config{
		"by range": func() Config {
			return Config{Key: hashrange.Namespace, Home: spreadNamespaces[1], Support: support(true)}
		},
		"by exclusion": func() Config {
			return Config{Key: hashrange.Namespace, Support: support(false), Names: &exclusion.Names{}}
		},
		"by UID": func() Config { return Config{Key: hashrange.UID, Support: support(true)} },
		"by owner": func() Config {
			return Config{Key: hashrange.Owner, ShareLists: true, Place: func(obj metav1.Object) hashrange.Place {
				return hashrange.Place{Hash: hashrange.Owner.Hash(obj), Also: hashrange.Hash(obj.GetOwnerReferences()[0].Name)}
			}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range *seeds {
				if testing.Short() && seed >= *seeds/10 {
					return
				}
				synctest.Test(t, func(t *testing.T) { readAtRandom(t, cfg(), seed) })
			}
		})
	}
}

func readAtRandom(t *testing.T, cfg Config, seed uint64) {
	defer func() {
		if t.Failed() {
			t.Log("seed", seed)
		}
	}()
	w := &world{replica: newReplica(t, newHistory(), cfg), rng: rand.New(rand.NewPCG(seed, 0)), heard: map[string]int{}}
	preferPaths(w.Informer)
	w.cfg.Readers.SetLinger(5 * time.Second)
	w.addHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { w.hear(obj, false) },
		UpdateFunc: func(_, obj any) { w.hear(obj, false) },
		DeleteFunc: func(obj any) { w.hear(obj, true) },
	})
	w.start()
	for range 3 {
		for range 150 {
			w.step()
		}
		w.settle()
		w.wantHeard()
		w.wantCurrent()
		w.wantStillWatched()
	}
	w.wantOnlyTheShare()
}
