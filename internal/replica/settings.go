// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"log/slog"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/knshard/knshard/internal/cache/memory"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/metrics"
)

// Mode says how the keys are divided.
type Mode struct {
	// Key is the shard key.
	Key hashrange.Key
	// Fixed are the ranges of fixed mode.
	Fixed hashrange.Set
	// Leased is set in lease mode.
	Leased bool
	// Named are the types to shard in lease mode under the UID key and the owner key.
	Named Types
	// MemoryLimit is what the caches of lease mode are kept within. It may be nil.
	MemoryLimit *memory.Limit
}

// Selector returns the selector of fixed mode.
func (m *Mode) Selector() hashrange.Selector {
	return hashrange.Selector{Key: m.Key, Ranges: m.Fixed}
}

// Settings are what the program has asked for.
type Settings struct {
	Mode
	// Namespace has the program's Leases and configuration. Fixed mode can do without.
	Namespace string
	// LeaseConfig, if set, is for the Leases alone.
	LeaseConfig *rest.Config
	// Whole are exempt from sharding. The listers of ReadThrough may ask the API
	// server. For ShareLists, the share is the answer to a List across namespaces.
	Whole, ReadThrough, ShareLists Types
	// Strict makes a read outside the share fatal.
	Strict bool
}

// Shards reports whether informers for obj's type are sharded.
func (s *Settings) Shards(obj runtime.Object, namespaced bool) bool {
	switch {
	case s.Whole.Has(obj):
		return false
	case !s.Leased:
		return true
	case s.Key == hashrange.Namespace:
		return namespaced
	default:
		return s.Named.Has(obj)
	}
}

// Frontend is what a replica needs of its framework's adapter.
type Frontend struct {
	Words   Words
	Log     *slog.Logger
	Metrics metrics.Exporter
	// Fatal stops the process, for a fault that no caller could be told of.
	Fatal func(error)
	// ReadsOwnKey reports whether the calling goroutine is getting the object of the key that it reconciles.
	ReadsOwnKey func() bool
}

// Words are the parts of messages that only an adapter can know.
type Words struct {
	// These name options.
	ShareLists, Strict, OwnerKey, FixedRanges, NoMemoryLimit string
	// Gated begins a sentence about the controllers that have a Gate.
	Gated string
	// These say how to give every controller a Gate, to name its primary type, and to have a type sharded.
	GateAll, NamePrimary, ShardType string
}
