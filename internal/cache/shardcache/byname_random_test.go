// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

var seeds = flag.Uint64("seeds", 300, "How many seeds the random tests try.")

var fewNames = []string{"a", "b", "c", "d", "e"}

// model is a server with a history. Its pages and events are sent one at a time, in any order.
type model struct {
	*fixture
	rng *rand.Rand
	// states has the objects at each version, and changes the event that led there.
	states  []map[string]corev1.ConfigMap
	changes []watch.Event
	// watched counts the watches so far, and cursor is where the last one is.
	watched, cursor int
	// floor is a version that the cache is known to have reached.
	floor int
	held  []string
}

func (m *model) now() int { return len(m.states) - 1 }

func (m *model) pick() string { return fewNames[m.rng.IntN(len(fewNames))] }

func (m *model) change() {
	state, name, kind := maps.Clone(m.states[m.now()]), m.pick(), watch.Modified
	obj := child(name, []string{"", m.pick(), m.pick()}[m.rng.IntN(3)], m.now()+1)
	old, exists := state[name]
	if obj.UID = old.UID; !exists {
		obj.UID, kind = types.UID(obj.ResourceVersion), watch.Added
	}
	if state[name] = obj; exists && m.rng.IntN(3) == 0 {
		obj.OwnerReferences, kind = old.OwnerReferences, watch.Deleted
		delete(state, name)
	}
	m.states, m.changes = append(m.states, state), append(m.changes, watch.Event{Type: kind, Object: &obj})
	m.locked(func() { m.version = m.now() })
}

func (m *model) sendEvent() (sent bool) {
	if n := m.count(&m.watches); n != m.watched {
		m.watched = n
		m.cursor, _ = strconv.Atoi(m.last(&m.watches).Options.ResourceVersion)
	}
	if m.watched == 0 || m.watcher.IsStopped() || m.cursor == m.now() {
		return false
	}
	m.cursor++
	// A watch that began with a read says nothing of the names that the read has yet to bring.
	if m.feed.watcher.position.partial.Empty() {
		m.floor = max(m.floor, m.cursor)
	}
	m.event(m.changes[m.cursor].Type, *m.changes[m.cursor].Object.(*corev1.ConfigMap))
	return true
}

// sendPage answers a list that is waiting, with one name or with err.
func (m *model) sendPage(err error) (sent bool) {
	if m.count(&m.lists) == 0 {
		return false
	}
	version, at := m.now(), 0
	_, _ = fmt.Sscan(m.last(&m.lists).Options.Continue, &version, &at)
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}}
	if obj, exists := m.states[version][fewNames[at]]; exists {
		list.Items = append(list.Items, obj)
	}
	if at+1 < len(fewNames) {
		list.Continue = fmt.Sprint(version, at+1)
	}
	select {
	case m.pages <- page{list, err}:
	default:
		return false
	}
	if synctest.Wait(); err == nil && list.Continue == "" {
		m.floor = max(m.floor, version)
	}
	return true
}

// check holds each answer against every state that the cache may be at.
func (m *model) check() {
	synced := m.Status().Synced
	for _, name := range fewNames {
		everAbsent, alwaysSynced := false, true
		for _, state := range m.states[m.floor:] {
			obj, exists := state[name]
			everAbsent, alwaysSynced = everAbsent || !exists, alwaysSynced && exists && byOwner.Place(&obj).In(synced)
		}
		if got := m.answer(name); got == "NotFound" && !everAbsent || got != "found" && alwaysSynced {
			m.t.Fatalf("wrong answer for %s: %s", name, got)
		}
	}
}

// listen fails the test if a handler hears of a live object's deletion, or goes back in time.
func (m *model) listen(i *Informer) {
	versions := map[types.UID]uint64{}
	hear := func(obj any, deleted bool) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		cm := obj.(*corev1.ConfigMap)
		if deleted && m.states[m.now()][cm.Name].UID == cm.UID || number(cm.ResourceVersion) < versions[cm.UID] {
			m.t.Errorf("wrong event for %s at %s (deleted: %v)", cm.Name, cm.ResourceVersion, deleted)
		}
		versions[cm.UID] = number(cm.ResourceVersion)
	}
	_, _ = i.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { hear(obj, false) }, UpdateFunc: func(_, obj any) { hear(obj, false) }, DeleteFunc: func(obj any) { hear(obj, true) },
	})
}

func (m *model) step() {
	switch roll := m.rng.IntN(100); {
	case roll < 22:
		m.change()
	case roll < 42:
		m.sendEvent()
	case roll < 82:
		m.sendPage(nil)
	case roll < 90:
		if name := m.pick(); slices.Contains(m.held, name) {
			m.held = slices.DeleteFunc(m.held, func(other string) bool { return other == name })
		} else {
			m.held = append(m.held, name)
		}
		m.hold(m.held...)
	case roll < 94:
		m.sendPage(apierrors.NewResourceExpired("the continue token is too old"))
	case roll < 95 && m.watched > 0:
		m.failWatch(apierrors.NewInternalError(errors.New("lost")))
	default:
		m.pass()
	}
}

func (m *model) wantSettled() {
	m.held = append(m.held, m.pick())
	m.hold(m.held...)
	for range 8 {
		for m.sendPage(nil) || m.sendEvent() {
			m.check()
		}
		m.pass()
	}
	m.wantSynced(m.held...)
	claims := 0
	for _, name := range fewNames {
		switch obj, exists := m.states[m.now()][name]; {
		case !exists:
			m.wantAnswer(name, "NotFound")
		case !byOwner.Place(&obj).In(only(m.held...)):
			m.wantAnswer(name, "not held")
		default:
			if got, err := m.lister.ConfigMaps("n").Get(name); err != nil || got.ResourceVersion != obj.ResourceVersion {
				m.t.Errorf("wrong answer for %s: %v, %v; want version %s", name, got, err, obj.ResourceVersion)
			}
			for hash := range byOwner.Place(&obj).Hashes {
				claims += len(only(m.held...).Intersect(hashrange.Set{{First: hash, Last: hash}}))
			}
		}
	}
	for _, c := range m.Counts() {
		claims -= c.Objects
	}
	if claims != 0 {
		m.t.Errorf("the counts are off by %d", claims)
	}
}

func TestOwnersAtRandom(t *testing.T) {
	for seed := range *seeds {
		synctest.Test(t, func(t *testing.T) {
			m := &model{rng: rand.New(rand.NewPCG(seed, 0)), states: []map[string]corev1.ConfigMap{{}, {}}, changes: make([]watch.Event, 2)}
			m.fixture = newFixture(t, byOwner, m.listen)
			defer func() {
				if t.Failed() {
					t.Log("seed", seed)
				}
			}()
			for range 300 {
				m.step()
				m.check()
			}
			m.wantSettled()
		})
	}
}
