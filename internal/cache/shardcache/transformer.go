// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"

	"k8s.io/client-go/tools/cache"
)

// transformer runs the adopter's transform. That is not left to the stock informer,
// which would drop an object that it fails for, and tell nobody.
type transformer struct {
	// mu is held during a call, since a stock informer never makes two at once.
	mu        sync.Mutex
	transform cache.TransformFunc
}

func (t *transformer) set(transform cache.TransformFunc) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.transform = transform
}

// apply returns obj itself if there is no transform.
func (t *transformer) apply(obj any) (result any, transformed bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.transform == nil {
		return obj, false, nil
	}
	result, err = t.transform(obj)
	return result, true, err
}
