// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Observer hears of objects that come and go, before the cache shows it. It
// does not hear of evictions. Its methods must not block.
type Observer interface {
	Added(key types.NamespacedName)
	Deleted(key types.NamespacedName, hash uint64)
}

// observers may be added to while the informer runs, since a constructor may have started it.
type observers struct {
	mu  sync.Mutex
	all []Observer
}

func (os *observers) add(o Observer) {
	os.mu.Lock()
	defer os.mu.Unlock()
	os.all = append(os.all, o)
}

func (os *observers) added(key types.NamespacedName) {
	os.mu.Lock()
	defer os.mu.Unlock()
	for _, o := range os.all {
		o.Added(key)
	}
}

func (os *observers) deleted(key types.NamespacedName, hash uint64) {
	os.mu.Lock()
	defer os.mu.Unlock()
	for _, o := range os.all {
		o.Deleted(key, hash)
	}
}
