// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// ledger is what the cache will hold once it has taken in the events sent so
// far. The cache itself lags, and a transform may have stripped its objects.
// Only the feed changes it. Only the loans are locked while its lock is held.
type ledger struct {
	mu      sync.Mutex
	entries map[types.NamespacedName]entry
	// counts are kept as objects come and go, so that reporting the load does
	// not walk the entries. Their keys are the shard key's bins.
	counts map[uint64]Count
	key    hashrange.Key
	// share are the hashes that count. An object counts once for each that it has.
	// One that has none is borrowed.
	share hashrange.Set
	// bytes is the sum over the entries. It and the next two are read with no lock, which an eviction holds for long.
	bytes                          atomic.Int64
	borrowedObjects, borrowedBytes atomic.Int64
}

type entry struct {
	hashrange.Place
	version string
	// read numbers the latest read that found the object.
	read uint32
	// barriers counts those that had been passed when its last event was sent.
	barriers uint32
	// bytes estimates the memory that it takes, after the transform.
	bytes int64
}

// Count is the load of some cached objects. Under the namespace key they are a
// namespace. Under the others their hashes are close, and none is below Hash.
type Count struct {
	Hash uint64
	table.Load
	Namespace string
}

func newLedger(key hashrange.Key) *ledger {
	return &ledger{entries: map[types.NamespacedName]entry{}, counts: map[uint64]Count{}, key: key}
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
	e.read = old.read
	l.entries[key] = e
	l.bytes.Add(e.bytes - old.bytes)
	switch {
	case !was:
		l.count(key, e.Place, e.load())
	case old.Place != e.Place:
		l.count(key, old.Place, table.Load{}.Minus(old.load()))
		l.count(key, e.Place, e.load())
	case old.bytes != e.bytes:
		l.count(key, e.Place, e.load().Minus(old.load()))
	}
}

// found notes that a read has found the object at place.
func (l *ledger) found(key types.NamespacedName, place hashrange.Place, read uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e, ok := l.entries[key]; ok && e.Place == place {
		e.read = read
		l.entries[key] = e
	}
}

// overhead is what an object takes in the ledger, the store and its index. It is
// even, as are weights, so that both can be shared between two hashes.
const overhead = 400

func (e entry) load() table.Load {
	return table.Load{Objects: 1, Bytes: e.bytes}
}

// count adds change at each hash of place. They share its bytes, since the object is cached once.
func (l *ledger) count(key types.NamespacedName, place hashrange.Place, change table.Load) {
	if !place.In(l.share) {
		l.borrowedObjects.Add(int64(change.Objects))
		l.borrowedBytes.Add(change.Bytes)
		return
	}
	if place.Hash != place.Also && l.share.Has(place.Hash) && l.share.Has(place.Also) {
		change.Bytes /= 2
	}
	for hash := range place.Hashes {
		if !l.share.Has(hash) {
			continue
		}
		bin := l.key.Bin(hash)
		c, ok := l.counts[bin]
		if !ok || hash < c.Hash {
			c.Hash = hash
			c.Namespace = key.Namespace
		}
		c.Load = c.Plus(change)
		if c.Objects > 0 {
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
	l.bytes.Add(-e.bytes)
	l.count(key, e.Place, table.Load{}.Minus(e.load()))
	return e
}

// keep removes the entries that are not wanted. It counts the rest anew, so that
// no Count's hash lies outside the share. disowned are those that stay, for their
// owner's sake or a reader's, while their own keys leave the share.
func (l *ledger) keep(share hashrange.Set, wanted func(types.NamespacedName, hashrange.Place) bool) (removed, disowned []types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lost := l.share.Minus(share)
	l.share = share
	l.borrowedObjects.Store(0)
	l.borrowedBytes.Store(0)
	clear(l.counts)
	for key, e := range l.entries {
		if !wanted(key, e.Place) {
			delete(l.entries, key)
			l.bytes.Add(-e.bytes)
			removed = append(removed, key)
			continue
		}
		l.count(key, e.Place, e.load())
		if lost.Has(e.Hash) {
			disowned = append(disowned, key)
		}
	}
	return removed, disowned
}

func (l *ledger) borrowedLoad() table.Load {
	return table.Load{Objects: int(l.borrowedObjects.Load()), Bytes: l.borrowedBytes.Load()}
}

// isBorrowed is false of an object that is not there.
func (l *ledger) isBorrowed(key types.NamespacedName) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, ok := l.entries[key]
	return ok && !e.In(l.share)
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

func (l *ledger) keys(match func(types.NamespacedName, entry) bool) (keys []types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, e := range l.entries {
		if match(key, e) {
			keys = append(keys, key)
		}
	}
	return keys
}
