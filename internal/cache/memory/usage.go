// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package memory

import "runtime/metrics"

// usage is the runtime's account of the process's memory.
type usage struct {
	// cycles counts the collections.
	cycles int64
	// needed is the heap that the last one found alive, with the stacks and the runtime's tables.
	needed int64
	// taken has the garbage too, and the gaps between objects.
	taken int64
}

func readUsage() usage {
	samples := []metrics.Sample{
		{Name: "/gc/cycles/total:gc-cycles"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	cycles, live, total, released, free, objects, gaps := value(0), value(1), value(2), value(3), value(4), value(5), value(6)
	taken := total - released - free
	// Parking objects makes more gaps, so it would never end if those counted.
	return usage{cycles: cycles, needed: taken - objects - gaps + live, taken: taken}
}
