// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package exclusion

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// memory is how long a name is worth excluding if no watch of Namespaces vouches for it.
const memory = 24 * time.Hour

// Names are the namespaces that a process knows of: from the objects that its
// informers receive, and from a [Watcher] if it has the right. The zero value
// is ready for use.
//
// Objects can outlive their Namespace, so a name that is gone is only retired. No name
// is forgotten within a generation, which lasts until the retired ones are the majority.
type Names struct {
	mu    sync.Mutex
	known map[string]name
	// retired has hashes.
	retired    map[string]uint64
	generation int
}

type name struct {
	hash uint64
	// seen is when an object last showed the namespace.
	seen time.Time
	// listed is set while a Watcher will report its deletion.
	listed bool
}

// Note records the namespace of an object.
func (n *Names) Note(namespace string) {
	n.note(namespace, false)
}

// Generation changes whenever a name is forgotten.
func (n *Names) Generation() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.generation
}

// Hashes returns every name of the current generation, with its hash.
func (n *Names) Hashes() (hashes map[string]uint64, generation int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	hashes = make(map[string]uint64, len(n.known)+len(n.retired))
	maps.Copy(hashes, n.retired)
	for namespace, e := range n.known {
		hashes[namespace] = e.hash
	}
	return hashes, n.generation
}

func (n *Names) note(namespace string, listed bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.known == nil {
		n.known = map[string]name{}
		n.retired = map[string]uint64{}
	}
	n.known[namespace] = name{hash: hashrange.Hash(namespace), seen: time.Now(), listed: listed || n.known[namespace].listed}
	delete(n.retired, namespace)
}

// deleted takes in that a Namespace is gone.
func (n *Names) deleted(namespace string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.retire(namespace)
}

// replace retires every name but those that were listed.
func (n *Names) replace(listed []string) {
	for _, namespace := range listed {
		n.note(namespace, true)
	}
	exists := sets.New(listed...)
	n.mu.Lock()
	defer n.mu.Unlock()
	for namespace := range n.known {
		if !exists.Has(namespace) {
			n.retire(namespace)
		}
	}
}

// retire needs the lock.
func (n *Names) retire(namespace string) {
	e, known := n.known[namespace]
	if !known {
		return
	}
	delete(n.known, namespace)
	n.retired[namespace] = e.hash
	if len(n.retired) > len(n.known) {
		clear(n.retired)
		n.generation++
	}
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

// all returns a copy of those that are not retired.
func (n *Names) all() map[string]name {
	n.mu.Lock()
	defer n.mu.Unlock()
	oldest := time.Now().Add(-memory)
	for namespace, e := range n.known {
		if !e.listed && e.seen.Before(oldest) {
			n.retire(namespace)
		}
	}
	return maps.Clone(n.known)
}
