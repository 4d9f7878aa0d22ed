// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ledger is what the cache will hold once it has taken in the events sent so
// far. The cache itself lags, and a transform may have stripped its objects.
type ledger struct {
	mu      sync.Mutex
	entries map[types.NamespacedName]entry
}

type entry struct {
	hash    uint64
	version string
	// read numbers the latest read that had begun when the object was last seen.
	read uint64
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
	l.entries[key] = e
}

func (l *ledger) remove(key types.NamespacedName) entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[key]
	delete(l.entries, key)
	return e
}

func (l *ledger) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

func (l *ledger) each(visit func(types.NamespacedName, entry)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, e := range l.entries {
		visit(key, e)
	}
}

func (l *ledger) keys(match func(entry) bool) (keys []types.NamespacedName) {
	l.each(func(key types.NamespacedName, e entry) {
		if match(e) {
			keys = append(keys, key)
		}
	})
	return keys
}
