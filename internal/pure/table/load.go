// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package table

// Worker is the Work of one worker that is never idle.
const Worker = 1_000_000

// Load is what some hashes cost a replica.
type Load struct {
	Objects int `json:"objects,omitempty"`
	// Bytes estimates the memory that the objects take in the caches.
	Bytes int64 `json:"bytes,omitempty"`
	// Work is the time spent in reconciles, in microseconds for each second.
	Work int64 `json:"work,omitempty"`
}

// Plus returns the sums.
func (l Load) Plus(m Load) Load {
	return Load{l.Objects + m.Objects, l.Bytes + m.Bytes, l.Work + m.Work}
}

// Minus returns the differences.
func (l Load) Minus(m Load) Load {
	return Load{l.Objects - m.Objects, l.Bytes - m.Bytes, l.Work - m.Work}
}

// Slice is the load from Start up to the next slice or the end of the row.
type Slice struct {
	Start Hash `json:"start"`
	Load
}

// Total returns the load of the slices together.
func Total(slices []Slice) (total Load) {
	for _, s := range slices {
		total = total.Plus(s.Load)
	}
	return total
}
