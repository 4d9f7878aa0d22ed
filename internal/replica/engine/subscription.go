// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// KeySet reports whether a key is one of some.
type KeySet func(types.NamespacedName) bool

// Listener is a controller, as the Engine sees it. Promote, Demote and Enqueue
// are called one at a time, with no lock held, and may take long.
type Listener interface {
	// Promote says that gained is now admitted, so its keys are to be enqueued.
	// After an error it is called again.
	Promote(gained hashrange.Set) error
	// Demote says that the lost keys are no longer admitted. If last is set, none is.
	Demote(lost KeySet, last bool)
	// Enqueue asks for a key that was skipped. Promote would miss it if its object is deleted.
	// Keys come in the order in which they were last skipped.
	Enqueue(types.NamespacedName)
	// Flush calls done once each key in ranges that is enqueued now, and whose object
	// may be gone, has been reconciled. It must not block.
	Flush(ctx context.Context, ranges hashrange.Set, done func())
	// Keys returns the keys in ranges, in a form that outlasts their eviction. It
	// is called before that begins, with the Engine's lock held, and must not block.
	Keys(ranges hashrange.Set) KeySet
	// Workers returns how many reconciles it can run at once. It is called with that lock held too.
	Workers() int
}

// promoteRetry is the wait after a Promote that failed.
const promoteRetry = time.Second

// Subscription keeps one Listener in step with admission. The Engine's lock guards it.
type Subscription struct {
	engine   *Engine
	name     string
	listener Listener

	// promoted are the ranges that Promote was called for, and that are still admitted.
	promoted hashrange.Set
	// gained and demotions are what the listener has yet to be told.
	gained    hashrange.Set
	demotions []demotion
	// changes counts those of admission, and told those that the listener has taken in.
	changes, told int
	// skipped has the wanted and the warm keys that came up while they were not admitted. skips counts those times.
	skipped map[types.NamespacedName]skip
	skips   int
	// undivided are the keys that are Namespaces, and came up while they were with another's cluster-scoped keys.
	undivided sets.Set[string]
	// enqueuing are those that the listener is being asked for.
	enqueuing []skippedKey
	// delivering is set while deliver runs or is about to.
	delivering bool
}

type skip struct {
	hash   uint64
	number int
}

type demotion struct {
	ranges hashrange.Set
	keys   KeySet
	last   bool
}

// Subscribe adds a Listener. Its name is its controller's.
func (e *Engine) Subscribe(name string, l Listener) *Subscription {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := &Subscription{engine: e, name: name, listener: l, skipped: map[types.NamespacedName]skip{}, undivided: sets.New[string]()}
	e.subscriptions = append(e.subscriptions, s)
	if admitted := e.admission.Load().ranges; !admitted.Empty() {
		s.change(admitted)
	}
	return s
}

// change takes in what is admitted now. A range that comes and goes before the
// listener hears of it is left out. One that goes and comes back is not.
func (s *Subscription) change(admitted hashrange.Set) {
	if lost := s.promoted.Minus(admitted); !lost.Empty() {
		s.promoted = s.promoted.Minus(lost)
		s.demotions = append(s.demotions, demotion{lost, s.listener.Keys(lost), s.promoted.Empty()})
	}
	s.gained = s.gained.Intersect(admitted).Union(admitted.Minus(s.promoted))
	s.changes++
	s.schedule()
}

func (s *Subscription) skip(key types.NamespacedName, hash uint64) {
	if s.engine.assignment.Caches(hash) {
		s.skips++
		s.skipped[key] = (skip{hash, s.skips})
		if s.engine.Admitted().Has(hash) {
			s.schedule()
		}
	}
}

// divide is for when the keys have gone to their namespaces. Their last owner has not flushed them.
func (s *Subscription) divide() {
	for name := range s.undivided {
		s.skip(types.NamespacedName{Name: name}, hashrange.Hash(name))
	}
	s.undivided = sets.New[string]()
}

func (s *Subscription) forgetUnwanted() {
	maps.DeleteFunc(s.skipped, func(_ types.NamespacedName, k skip) bool { return !s.engine.assignment.Caches(k.hash) })
}

// schedule has the listener told on a goroutine of its own, since Promote walks a whole cache.
func (s *Subscription) schedule() {
	if !s.delivering {
		s.delivering = true
		s.engine.cfg.Clock.AfterFunc(0, s.deliver)
	}
}

func (s *Subscription) deliver() {
	e := s.engine
	unlocked := func(call func()) {
		e.mu.Unlock()
		defer e.mu.Lock()
		call()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for {
		if len(s.demotions) > 0 {
			d := s.demotions[0]
			unlocked(func() { s.listener.Demote(d.keys, d.last) })
			s.demotions[0] = demotion{}
			s.demotions = s.demotions[1:]
			e.wake()
		} else if gained := s.gained; !gained.Empty() {
			s.gained = nil
			s.promoted = s.promoted.Union(gained)
			unlocked(func() { s.promote(gained) })
		} else if keys := s.takeAdmitted(); len(keys) > 0 {
			s.told = s.changes
			s.enqueuing = keys
			unlocked(func() {
				for _, k := range slices.SortedFunc(slices.Values(keys), func(a, b skippedKey) int { return a.number - b.number }) {
					s.listener.Enqueue(k.key)
				}
			})
			s.enqueuing = nil
		} else {
			s.told = s.changes
			s.delivering = false
			return
		}
	}
}

func (s *Subscription) promote(gained hashrange.Set) {
	err := s.listener.Promote(gained)
	if err == nil {
		return
	}
	e := s.engine
	e.cfg.Log.Error("Promote failed; retrying", "controller", s.name, "error", err)
	e.cfg.Clock.AfterFunc(promoteRetry, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		s.gained = s.gained.Union(gained.Intersect(s.promoted))
		s.schedule()
	})
}

type skippedKey struct {
	key    types.NamespacedName
	number int
}

// takeAdmitted removes the skipped keys that are admitted now, and returns them.
func (s *Subscription) takeAdmitted() (keys []skippedKey) {
	admitted := s.engine.Admitted()
	for key, k := range s.skipped {
		if admitted.Has(k.hash) {
			keys = append(keys, skippedKey{key, k.number})
			delete(s.skipped, key)
		}
	}
	if len(keys) > 0 && len(s.skipped) == 0 {
		s.skipped = map[types.NamespacedName]skip{} // A map keeps the size of a whole share.
	}
	return keys
}
