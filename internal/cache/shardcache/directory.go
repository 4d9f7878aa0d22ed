// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"hash/maphash"
	"maps"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// directory remembers every object of a resource, cached or
// not. Only the feed changes it. Nothing else is locked while its lock is held.
type directory struct {
	seeds   [2]maphash.Seed
	mu      sync.RWMutex
	records map[digest]record
}

// digest stands for a key, at one size for any name. It has too many bits for two keys to share it.
type digest [2]uint64

type record struct {
	// version is 0 if it is not a number.
	version uint64
	// uid is a hash of the object's.
	uid uint64
	// read numbers the latest read that found the name.
	read uint32
	// away is set once the object has been outside the cache. If the cache then
	// lacks it, the reason is not that it has only just been created.
	away bool
}

func newDirectory() *directory {
	return &directory{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, records: map[digest]record{}}
}

func (d *directory) digest(key types.NamespacedName) digest {
	return digest{maphash.Comparable(d.seeds[0], key), maphash.Comparable(d.seeds[1], key)}
}

// describe returns the part of obj's record that obj itself tells.
func describe(obj metav1.Object) record {
	_, undecodable := obj.(*placeholder)
	return record{version: number(obj.GetResourceVersion()), uid: hashrange.UID.Hash(obj), away: undecodable}
}

func number(version string) uint64 {
	n, err := strconv.ParseUint(version, 10, 64)
	if err != nil {
		return 0
	}
	return n
}

func (d *directory) get(id digest) (record, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	r, ok := d.records[id]
	return r, ok
}

func (d *directory) put(id digest, r record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records[id] = r
}

func (d *directory) remove(id digest) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.records, id)
}

// found notes that a read has found a name, if that is known.
func (d *directory) found(id digest, read uint32) {
	if r, known := d.get(id); known {
		r.read = read
		d.put(id, r)
	}
}

func (d *directory) removeUnfound(read uint32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.records, func(_ digest, r record) bool { return r.read != read })
}

// isAhead reports whether any record is newer than version.
func (d *directory) isAhead(version uint64) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, r := range d.records {
		if r.version > version {
			return true
		}
	}
	return false
}

// sendAway must precede the removal from the cache of an object that exists.
func (d *directory) sendAway(key types.NamespacedName) {
	id := d.digest(key)
	if r, known := d.get(id); known {
		r.away = true
		d.put(id, r)
	}
}

func (d *directory) has(key types.NamespacedName) bool {
	_, known := d.get(d.digest(key))
	return known
}

func (d *directory) isAway(key types.NamespacedName) bool {
	r, _ := d.get(d.digest(key))
	return r.away
}
