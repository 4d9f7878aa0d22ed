// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package exclusion

import (
	"maps"
	"sync"
	"time"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// memory is how long a name is kept if no watch of Namespaces vouches for it.
const memory = 24 * time.Hour

// Names are the namespaces that a process knows of: from the objects that its
// informers receive, and from a [Watcher] if it has the right. The zero value
// is ready for use.
type Names struct {
	mu    sync.Mutex
	known map[string]name
}

type name struct {
	hash uint64
	// seen is when an object last showed the namespace.
	seen time.Time
	// listed is set while a Watcher will report its deletion.
	listed bool
}

func (n *Names) note(namespace string, listed bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.known == nil {
		n.known = map[string]name{}
	}
	n.known[namespace] = name{hash: hashrange.Hash(namespace), seen: time.Now(), listed: listed || n.known[namespace].listed}
}

func (n *Names) forget(namespace string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.known, namespace)
}

// replace forgets every name but those that were listed.
func (n *Names) replace(listed []string) {
	known, now := make(map[string]name, len(listed)), time.Now()
	for _, namespace := range listed {
		known[namespace] = name{hash: hashrange.Hash(namespace), seen: now, listed: true}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.known = known
}

// unlist lets the names age, because deletions are no longer heard of.
func (n *Names) unlist() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for namespace, e := range n.known {
		if e.listed {
			n.known[namespace] = name{hash: e.hash, seen: time.Now()}
		}
	}
}

// all returns a copy.
func (n *Names) all() map[string]name {
	n.mu.Lock()
	defer n.mu.Unlock()
	oldest := time.Now().Add(-memory)
	maps.DeleteFunc(n.known, func(_ string, e name) bool { return !e.listed && e.seen.Before(oldest) })
	return maps.Clone(n.known)
}
