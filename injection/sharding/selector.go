// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package sharding

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"knative.dev/pkg/system"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Key is a shard key: the field of an object that is hashed.
type Key string

const (
	// NamespaceKey keeps parents and children together. Similar names have
	// similar hashes, so equal ranges rarely make equal shares; "kubectl shard
	// plan" finds ranges that do.
	NamespaceKey = Key(hashrange.Namespace)
	// UIDKey spreads objects evenly, but scatters children.
	UIDKey = Key(hashrange.UID)
)

// Selector returns the selector for shard i of n equal ranges, counting from 0.
func Selector(key Key, i, n int) (string, error) {
	switch {
	case !hashrange.Key(key).Selectable():
		return "", fmt.Errorf("no shard selector has the key %q: use %q or %q", key, NamespaceKey, UIDKey)
	case n < 1:
		return "", fmt.Errorf("no shard selector for %d shards: there must be one at least", n)
	case i < 0 || i >= n:
		return "", fmt.Errorf("no shard selector for shard %d of %d: shards are numbered from 0 to %d", i, n, n-1)
	}
	ranges := hashrange.Set{hashrange.Equal(uint64(i), uint64(n))}
	return hashrange.Selector{Key: hashrange.Key(key), Ranges: ranges}.String(), nil
}

// StatefulSetSelector returns the selector for this pod of a StatefulSet with n
// replicas. The shard is the ordinal that ends the pod's name, which is taken
// from $POD_NAME, or else the host name.
func StatefulSetSelector(key Key, n int) (string, error) {
	host, _ := os.Hostname()
	pod := strings.TrimSpace(cmp.Or(system.PodName(), host))
	// With setHostnameAsFQDN, a domain follows.
	name, _, _ := strings.Cut(pod, ".")
	dash := strings.LastIndex(name, "-")
	ordinal, err := strconv.ParseUint(name[dash+1:], 10, 31)
	if dash < 0 || err != nil {
		return "", fmt.Errorf("no shard selector for pod %q, whose name does not end in an ordinal: run it in a StatefulSet, with POD_NAME set to metadata.name", pod)
	}
	selector, err := Selector(key, int(ordinal), n)
	if err != nil {
		return "", fmt.Errorf("pod %q: %w", pod, err)
	}
	return selector, nil
}
