// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package table

// Shortage is what fits in no replica's memory.
type Shortage struct {
	// Bytes estimates the load of the parked rows.
	Bytes int64 `json:"bytes"`
	// Replicas is how many more would hold it, apart from Oversize.
	Replicas int `json:"replicasNeeded"`
	// Oversize is the part of Bytes that needs a higher limit, because it cannot be divided.
	Oversize int64 `json:"oversizeBytes"`
}

// Fill is the part of its capacity up to which a replica takes rows on. The rest is for them to grow.
const Fill = 0.9

// ShortageOf sums up the reports of the live replicas. It takes a new replica to
// be like the largest, and those with no rows yet to be about to take some.
func ShortageOf(reports []*Report) (s Shortage) {
	var capacity, coming int64
	for _, r := range reports {
		s.Bytes = s.Bytes + r.Memory.Waiting
		s.Oversize = s.Oversize + r.Memory.Oversize
		capacity = max(capacity, r.Memory.Capacity)
		if len(r.Synced)+len(r.Memory.Parked) == 0 {
			coming += r.Memory.Room
		}
	}
	if missing := s.Bytes - s.Oversize - coming; missing > 0 {
		each := max(int64(Fill*float64(capacity)), 1)
		s.Replicas = int((missing + each - 1) / each)
	}
	return s
}
