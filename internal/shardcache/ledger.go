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
	// counted are the hashes that count. An object counts once for each that it has.
	counted hashrange.Set
}

type entry struct {
	hashrange.Place
	version string
	// read numbers the latest read that had begun when the object was last seen.
	read uint32
	// barriers counts those that had been passed when its last event was sent.
	barriers uint32
}

// Count is a number of cached objects. Under the namespace key they are a
// namespace. Under the others their hashes are close, and none is below Hash.
type Count struct {
	Hash      uint64
	Objects   int
	Namespace string
}

// bins is how many Counts those other keys have at most, as a power of two. One is
// then under a two-hundredth of a share among 64 replicas.
const bins = 14

func newLedger(key hashrange.Key) *ledger {
	l := &ledger{entries: map[types.NamespacedName]entry{}, counts: map[uint64]Count{}, counted: hashrange.All()}
	if key != hashrange.Namespace {
		l.binShift = 64 - bins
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

func (l *ledger) put(key types.NamespacedName, e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old, was := l.entries[key]
	if l.entries[key] = e; was && old.Place == e.Place {
		return
	} else if was {
		l.count(key, old.Place, -1)
	}
	l.count(key, e.Place, 1)
}

func (l *ledger) count(key types.NamespacedName, place hashrange.Place, objects int) {
	for hash := range place.Hashes {
		if !l.counted.Has(hash) {
			continue
		}
		bin := hash >> l.binShift
		c, ok := l.counts[bin]
		if !ok || hash < c.Hash {
			c.Hash, c.Namespace = hash, key.Namespace
		}
		if c.Objects += objects; c.Objects > 0 {
			l.counts[bin] = c
		} else {
			delete(l.counts, bin)
		}
	}
}

// remove must be given a key that is there.
func (l *ledger) remove(key types.NamespacedName) entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[key]
	delete(l.entries, key)
	l.count(key, e.Place, -1)
	return e
}

// keep removes the entries that are not in ranges. It counts the rest anew, so
// that no Count's hash lies in what is gone. disowned are those that stay for
// their owner's sake, while their own keys go with the lost ranges.
func (l *ledger) keep(ranges, lost hashrange.Set) (removed, disowned []types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.counts)
	for key, e := range l.entries {
		if !e.In(ranges) {
			delete(l.entries, key)
			removed = append(removed, key)
			continue
		}
		if l.count(key, e.Place, 1); lost.Has(e.Hash) {
			disowned = append(disowned, key)
		}
	}
	return removed, disowned
}

// countOnly leaves other hashes out of the counts: those at which another replica caches the same objects.
func (l *ledger) countOnly(ranges hashrange.Set) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ranges.Equal(l.counted) {
		return
	}
	l.counted = ranges
	clear(l.counts)
	for key, e := range l.entries {
		l.count(key, e.Place, 1)
	}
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
