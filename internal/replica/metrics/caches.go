// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package metrics

import (
	"slices"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/internal/pure/version"
)

// Caches is the state of a process's sharded informers.
type Caches struct {
	Key hashrange.Key
	// ByRange is set if the server filters by range.
	ByRange bool
	// Stale names the resources whose caches cannot catch up.
	Stale      []string
	ByResource map[string]shardcache.Stats
	Borrowed   map[string]table.Borrowed
	// Filtering has the worst mode among each resource's informers.
	Filtering map[string]filtering.Mode
}

// ObserveCaches reports what snapshot returns, until unregister is called.
func ObserveCaches(e Exporter, snapshot func() Caches) (unregister func(), err error) {
	var all set
	objects := all.add(Gauge, "kn.shard.objects", "{object}", "Objects that this replica caches for its share", resourceLabel)
	borrowedObjects := all.add(Gauge, "kn.shard.borrowed.objects", "{object}", "Objects that it caches beyond its share, because something has read them", resourceLabel)
	borrowedBytes := all.add(Gauge, "kn.shard.borrowed", "By", "The estimated memory of those objects", resourceLabel)
	borrowedWhole := all.add(Gauge, "kn.shard.borrowed.whole", "{state}", "1 if it has borrowed all of a resource", resourceLabel)
	dropped := all.add(Counter, "kn.shard.objects.dropped", "{object}", "Objects and events that the server sent and the client filtered out", resourceLabel)
	notHeld := all.add(Counter, "kn.shard.lookups.not_held", "{lookup}", "Lister calls outside this replica's share that got no answer", resourceLabel)
	readThrough := all.add(Counter, "kn.shard.lookups.read_through", "{lookup}", "Lister calls that were put to the API server", resourceLabel)
	failed := all.add(Counter, "kn.shard.lookups.failed", "{lookup}", "Attempts to answer a lister outside the share that the API server failed", resourceLabel, verbLabel)
	build := all.add(Gauge, "kn.shard.build.info", "{state}", "1, with the versions of knshard, of the program and of Go", "kn.shard.version", "kn.shard.program.version", "kn.shard.go.version")
	versions := version.Get()
	key := all.add(Gauge, "kn.shard.key", "{state}", "1 for the shard key", keyLabel)
	byRange := all.add(Gauge, "kn.shard.server.filtering", "{state}", "1 if the API server can filter by range, and 0 if not")
	modes := all.add(Gauge, "kn.shard.filtering", "{state}", "1 for the way in which a resource is filtered: by range, by namespace or in the client", resourceLabel, modeLabel)
	stale := all.add(Gauge, "kn.shard.cache.stale", "{state}", "1 if a sharded cache cannot catch up with the API server", resourceLabel)
	undecodable := all.add(Gauge, "kn.shard.objects.undecodable", "{object}", "Objects that a sharded cache lacks because they cannot be decoded or transformed", resourceLabel)
	_, unregister, err = e.Export(all, func(observe Observe) {
		s := snapshot()
		observe(byRange, oneIf(s.ByRange))
		observe(build, 1, versions.Knshard, versions.Program, versions.Go)
		observe(key, 1, string(s.Key))
		for resource, stats := range s.ByResource {
			observe(objects, float64(stats.Objects), resource)
			observe(borrowedObjects, float64(s.Borrowed[resource].Objects), resource)
			observe(borrowedBytes, float64(s.Borrowed[resource].Bytes), resource)
			observe(borrowedWhole, oneIf(s.Borrowed[resource].Whole), resource)
			observe(dropped, float64(stats.Dropped), resource)
			observe(notHeld, float64(stats.NotHeld), resource)
			observe(readThrough, float64(stats.ReadThrough), resource)
			observe(failed, float64(stats.FailedGets), resource, "get")
			observe(failed, float64(stats.FailedLists), resource, "list")
			observe(undecodable, float64(stats.Undecodable), resource)
			observe(stale, oneIf(slices.Contains(s.Stale, resource)), resource)
			for _, mode := range filtering.Modes {
				observe(modes, oneIf(mode == s.Filtering[resource]), resource, string(mode))
			}
		}
	})
	return unregister, err
}
