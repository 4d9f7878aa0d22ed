// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/hashrange"
)

// ledger is what the cache will hold once it has taken in the events sent so
// far. The cache itself lags, and a transform may have stripped its objects.
// Only the feed changes it. Nothing else is locked while its lock is held.
type ledger struct {
	mu      sync.Mutex
	entries map[types.NamespacedName]entry
	// counts are kept as objects come and go, so that reporting the load does
	// not walk the entries. Their key is a hash shifted right by binShift.
	counts   map[uint64]Count
	binShift uint
}

type entry struct {
	hash    uint64
	version string
	// read numbers the latest read that had begun when the object was last seen.
	read uint32
	// barriers counts those that had been passed when its last event was sent.
	barriers uint32
}

// Count is a number of cached objects. Under the namespace key they are a
// namespace. Under the UID key their hashes are close, and none is below Hash.
type Count struct {
	Hash      uint64
	Objects   int
	Namespace string
}

// uidBins is how many Counts the UID key has at most, as a power of two. One is
// then under a two-hundredth of a share among 64 replicas.
const uidBins = 14

func newLedger(key hashrange.Key) *ledger {
	l := &ledger{entries: map[types.NamespacedName]entry{}, counts: map[uint64]Count{}}
	if key == hashrange.UID {
		l.binShift = 64 - uidBins
	}
	return l
}

func keyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func (l *ledger) get(key types.NamespacedName) (entry, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, ok := l.entries[key]
	return e, ok
}

// put must not change the hash of an entry: remove that first.
func (l *ledger) put(key types.NamespacedName, e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.entries)
	if l.entries[key] = e; len(l.entries) > before {
		l.count(key, e)
	}
}

func (l *ledger) count(key types.NamespacedName, e entry) {
	c, ok := l.counts[e.hash>>l.binShift]
	if !ok || e.hash < c.Hash {
		c.Hash, c.Namespace = e.hash, key.Namespace
	}
	c.Objects++
	l.counts[e.hash>>l.binShift] = c
}

// remove must be given a key that is there.
func (l *ledger) remove(key types.NamespacedName) entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[key]
	delete(l.entries, key)
	bin := e.hash >> l.binShift
	if c := l.counts[bin]; c.Objects > 1 {
		c.Objects--
		l.counts[bin] = c
	} else {
		delete(l.counts, bin)
	}
	return e
}

// removeRanges counts the rest anew, so that no Count's hash lies in what is gone.
func (l *ledger) removeRanges(ranges hashrange.Set) (removed []types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.counts)
	for key, e := range l.entries {
		if ranges.Has(e.hash) {
			delete(l.entries, key)
			removed = append(removed, key)
		} else {
			l.count(key, e)
		}
	}
	return removed
}

func (l *ledger) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

func (l *ledger) allCounts() []Count {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.AppendSeq(make([]Count, 0, len(l.counts)), maps.Values(l.counts))
}

func (l *ledger) keys(match func(entry) bool) (keys []types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, e := range l.entries {
		if match(e) {
			keys = append(keys, key)
		}
	}
	return keys
}
