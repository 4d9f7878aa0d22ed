// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package demand works out from a component's Leases how many replicas it wants.
// The replicas' metric and kubectl-shard both go by it, so they agree.
//
// Memory and work are each measured in replicas: 1 is all that one can hold, or do.
// Their sums do not depend on how many replicas there are, so an autoscaler that
// follows the answer does not change it.
package demand

import (
	"math"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/table"
)

const (
	// More replicas are wanted when the mean one is fuller than high, and fewer when those would be no fuller than
	// low. So noise changes nothing. A share that is as uneven as levelling allows is still below table.Fill.
	high, low = 0.7, 0.6
	// large is the size above which two hashes do not fit in one replica.
	large = table.Fill / 2
	// beside is how much may stay with a large hash, however large, before that calls for another replica.
	beside = 1 - table.Fill
)

// Demand is a number of replicas. It is zero while the Leases do not tell.
type Demand struct {
	// Replicas is the higher of the other two.
	Replicas int `json:"replicas"`
	Memory   int `json:"forMemory"`
	Work     int `json:"forWork"`
}

// Of returns the demand. It is zero while stock replicas have the keys, until some row has been read, and beside
// a replica that is too old to report its strain.
func Of(s gaps.State) Demand {
	var memory, work need
	var staying []*table.Report
	var capacity int64
	var measured bool
	shares := s.Table.Shares()
	for _, b := range s.Buckets {
		r, share := b.Report, shares[b.UID]
		if r != nil && table.Holder(b.Lease) != "" && !b.Late() && !r.Leaving {
			staying = append(staying, r)
			capacity = max(capacity, r.Memory.Capacity)
		}
		// A replica that is lost still says what its rows need.
		switch {
		case share.Empty():
			continue
		case r == nil || r.Build == "":
			return Demand{}
		}
		measured = measured || len(r.Synced)+len(r.Memory.Parked) > 0
		if r.Memory.Capacity > 0 {
			memory.add(part(balance.Reported(r, share).Bytes, r.Memory.Capacity), part(r.Heaviest.Bytes, r.Memory.Capacity))
		}
		strain := part(r.Strain, table.Saturated)
		work.add(strain, strain*part(r.Heaviest.Work, table.Total(r.Load).Work))
	}
	if stock, _ := s.Stock(); stock || !measured {
		return Demand{}
	}
	short := table.ShortageOf(staying)
	memory.add(part(short.Bytes-short.Oversize, capacity), 0)
	d := Demand{Memory: memory.replicas(len(staying)), Work: work.replicas(len(staying))}
	if short.Replicas > 0 {
		d.Memory = max(d.Memory, len(staying)+short.Replicas)
	}
	d.Replicas = max(d.Memory, d.Work)
	return d
}

func part(some, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(some) / float64(whole)
}

// need is an amount of memory or of work.
type need struct {
	// large has the size of each hash that takes a replica of its own. No further replica makes it lighter.
	large []float64
	rest  float64
}

// add takes in one replica's load, and that of its heaviest hash.
func (n *need) add(load, heaviest float64) {
	if heaviest > large {
		n.large = append(n.large, heaviest)
		load -= heaviest
	}
	n.rest += load
}

// replicas returns the number that is nearest to the present one, and suits the need.
func (n *need) replicas(present int) int {
	return min(max(present, n.filledTo(high)), n.filledTo(low))
}

func (n *need) filledTo(mark float64) int {
	rest := n.rest
	for _, size := range n.large {
		rest -= max(mark-size, beside)
	}
	return max(len(n.large)+int(math.Ceil(max(rest, 0)/mark)), 1)
}
