// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package backlog feeds the keys of a gained range to a work queue a few at a
// time, so that new changes do not wait behind them all. knative's slow lane
// does not do that: it drains straight into the one queue that workers read.
//
// It also sees the keys of deleted objects through that queue before their range is given away.
package backlog

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/shardcache"
)

// Queue is a controller's work queue. No method may block.
type Queue interface {
	Add(types.NamespacedName)
	// AddFast is the way that event handlers take. It need not keep its order with Add.
	AddFast(types.NamespacedName)
	Len() int
	Workers() int
}

// Backlog holds keys until the queue has room. Each is fed in the end, unless it comes up by itself first.
type Backlog struct {
	queue Queue

	mu sync.Mutex
	// waiting has the keys as Reconcile is given them.
	waiting map[string]*entry
	// The keys are fed from the end of urgent, and then of rest. Either may have some that no longer wait.
	urgent, rest []*entry
	// fed are the keys that are in the queue.
	fed map[string]bool
	// watching is set while a check for lost keys is due.
	watching bool
	// gathered has the keys that Gather has put off, while gathering is set.
	gathered  []types.NamespacedName
	gathering bool

	// running are the keys between Take and Done, and failed those that were last Done as Failed.
	running, failed sets.Set[string]
	flushes         []*flush
	// sentinels counts those that were made.
	sentinels int
}

type entry struct {
	key  types.NamespacedName
	name string
	// putBack is set once it has come up, and been made to wait.
	putBack bool
}

// New returns an empty Backlog.
func New(queue Queue) *Backlog {
	return &Backlog{queue: queue, waiting: map[string]*entry{}, fed: map[string]bool{}, running: sets.New[string](), failed: sets.New[string]()}
}

// Len counts the keys that it holds, and those in the queue.
func (b *Backlog) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) + b.queue.Len()
}

// Add puts key in front of those that wait, or of those that are not urgent.
func (b *Backlog) Add(key types.NamespacedName, urgent bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathering && !urgent {
		b.gathered = append(b.gathered, key)
		return
	}
	b.add(key, urgent)
	b.fill()
}

func (b *Backlog) add(key types.NamespacedName, urgent bool) {
	name := nameOf(key)
	if b.fed[name] {
		return
	}
	e := b.waiting[name]
	if e == nil {
		e = &entry{key: key, name: name}
		b.waiting[name] = e
	}
	if urgent {
		b.urgent = append(b.urgent, e)
	} else {
		b.rest = append(b.rest, e)
	}
}

func nameOf(key types.NamespacedName) string {
	return cache.NamespacedNameAsObjectName(key).String()
}

// Gather puts off the keys that are not urgent until walk has returned, so that
// it comes to all the urgent ones soon. Calls must not overlap.
func (b *Backlog) Gather(walk func() error) error {
	b.mu.Lock()
	b.gathering = true
	b.mu.Unlock()

	err := walk()

	b.mu.Lock()
	keys := b.gathered
	b.gathered = nil
	b.gathering = false
	b.mu.Unlock()
	for _, key := range keys {
		b.Add(key, false)
	}
	return err
}

// Origin says why a key has come up.
type Origin int

// The origins.
const (
	// Change is any cause but the gain of its range.
	Change Origin = iota
	// Fed is a key that the Backlog put in the queue.
	Fed
	// Flood is a key that is not to be reconciled now. It is fed later, unless it is a sentinel.
	Flood
)

// Take must be told of every key that a worker takes from the queue, and Done of each that is no Flood.
//
// Event handlers enqueue each object as its range is read, and those keys may
// still fill the queue when they are admitted. So a waiting key that comes out of
// a long queue is put back, once. In case that was a change, it goes in front.
func (b *Backlog) Take(name string) Origin {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.fill()
	origin := b.take(name)
	if origin != Flood {
		b.running.Insert(name)
	}
	return origin
}

func (b *Backlog) take(name string) Origin {
	if b.takeSentinel(name) {
		return Flood
	}
	b.failed.Delete(name)
	awaited := b.claim(name)
	switch e := b.waiting[name]; {
	case !awaited && len(b.flushes) > 0 && b.queue.Len() > b.queue.Workers():
		// It makes way for the keys that a flush waits for.
		delete(b.fed, name)
		b.add(shardcache.ParseKey(name), false)
		return Flood
	case b.fed[name]:
		delete(b.fed, name)
		return Fed
	case !awaited && e != nil && !e.putBack && b.others() > b.queue.Workers():
		e.putBack, b.rest = true, append(b.rest, e)
		return Flood
	}
	delete(b.waiting, name)
	return Change
}

// Started is told of each reconcile for a Change. If those keep the queue long,
// the backlog takes turns with them, or it would get only a few places in each round.
func (b *Backlog) Started() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) > 0 && len(b.fed) < b.others() {
		b.feed()
	}
}

func (b *Backlog) others() int {
	return b.queue.Len() - len(b.fed)
}

// lostAfter is how often to look for fed keys that Take was never told of, as
// when the controller has another wrapper. They would keep their places for good.
const lostAfter = 100 * time.Millisecond

func (b *Backlog) fill() {
	for len(b.waiting) > 0 && len(b.fed) < max(b.queue.Workers(), 1) {
		b.feed()
	}
	switch {
	case len(b.waiting) == 0 && len(b.urgent)+len(b.rest) > 0:
		b.waiting = map[string]*entry{}
		b.urgent = nil
		b.rest = nil // They keep the size of a whole share.
	case len(b.waiting) > 0 && !b.watching:
		b.watching = true
		time.AfterFunc(lostAfter, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.watching = false
			if b.queue.Len() == 0 {
				clear(b.fed)
			}
			b.fill()
		})
	}
}

// feed needs a key that waits.
func (b *Backlog) feed() {
	for {
		lane := &b.rest
		if len(b.urgent) > 0 {
			lane = &b.urgent
		}
		e := (*lane)[len(*lane)-1]
		*lane = (*lane)[:len(*lane)-1]
		if b.waiting[e.name] == e {
			delete(b.waiting, e.name)
			b.fed[e.name] = true
			b.queue.Add(e.key)
			return
		}
	}
}
