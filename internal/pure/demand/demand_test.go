// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package demand

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// load is a replica's, in thousandths of what it can hold or do. The last two are those of its heaviest hash.
type load struct{ bytes, strain, largest, busiest int64 }

func state(loads ...load) gaps.State {
	s := gaps.State{Component: "app", Table: table.New(hashrange.Namespace, table.Nobody)}
	for i, l := range loads {
		row, name := hashrange.Equal(uint64(i), uint64(len(loads))), fmt.Sprint(i)
		s.Table = s.Table.Assign(row, types.UID(name))
		s.Buckets = append(s.Buckets, gaps.Lease{
			Lease: &coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{UID: types.UID(name)},
				Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(60))},
			},
			Report: &table.Report{
				Build: "v1", Synced: table.Spans(hashrange.Set{row}), Memory: table.Memory{Capacity: 1000}, Strain: l.strain,
				Load:     []table.Slice{{Start: table.Hash(row.First), Load: table.Load{Bytes: l.bytes, Work: l.strain}}},
				Heaviest: table.Load{Bytes: l.largest, Work: l.busiest},
			},
		})
	}
	return s
}

func TestOf(t *testing.T) {
	first := func(s *gaps.State) *table.Report { return s.Buckets[0].Report }
	for name, tc := range map[string]struct {
		loads  []load
		change func(*gaps.State)
		want   Demand
	}{
		"idle":                       {[]load{{}, {}, {}}, nil, Demand{1, 1, 1}},
		"filling, with room left":    {[]load{{bytes: 750}, {bytes: 700}}, nil, Demand{3, 3, 1}},
		"between the marks, with 2":  {[]load{{bytes: 650}, {bytes: 650}}, nil, Demand{2, 2, 1}},
		"between the marks, with 3":  {[]load{{bytes: 400}, {bytes: 400}, {bytes: 500}}, nil, Demand{3, 3, 1}},
		"saturated":                  {[]load{{strain: 1000}, {strain: 1000}}, nil, Demand{3, 1, 3}},
		"one busy namespace":         {[]load{{strain: 1000, busiest: 980}, {strain: 20}}, nil, Demand{1, 1, 1}},
		"it crowds others":           {[]load{{strain: 1000, busiest: 600}}, nil, Demand{2, 1, 2}},
		"one large namespace":        {[]load{{bytes: 890, largest: 850}}, nil, Demand{1, 1, 1}},
		"no two namespaces in one":   {[]load{{bytes: 460, largest: 460}, {bytes: 460, largest: 460}, {bytes: 460, largest: 460}, {bytes: 460, largest: 460}, {bytes: 460, largest: 460}}, nil, Demand{5, 5, 1}},
		"no memory limit":            {[]load{{bytes: 5000}}, func(s *gaps.State) { first(s).Memory = table.Memory{} }, Demand{1, 1, 1}},
		"keys wait for room":         {[]load{{bytes: 900}}, func(s *gaps.State) { first(s).Memory.Waiting = 1800 }, Demand{4, 4, 1}},
		"a namespace fits nowhere":   {[]load{{bytes: 100}}, func(s *gaps.State) { first(s).Memory.Waiting, first(s).Memory.Oversize = 5000, 5000 }, Demand{1, 1, 1}},
		"a lost replica still needs": {[]load{{bytes: 600}, {bytes: 600}}, func(s *gaps.State) { s.Buckets[0].Silence = time.Minute }, Demand{2, 2, 1}},
		"nothing is read yet":        {[]load{{}}, func(s *gaps.State) { first(s).Synced = nil }, Demand{}},
		"stock has the keys":         {[]load{{}}, func(s *gaps.State) { first(s).Waiting = true }, Demand{}},
		"beside an older release":    {[]load{{}, {}}, func(s *gaps.State) { first(s).Build = "" }, Demand{}},
	} {
		t.Run(name, func(t *testing.T) {
			s := state(tc.loads...)
			if tc.change != nil {
				tc.change(&s)
			}
			if diff := cmp.Diff(tc.want, Of(s)); diff != "" {
				t.Errorf("demand (-want +got):\n%s", diff)
			}
		})
	}
}

// The load is shared evenly, varies by a few percent, and can show no strain above saturation.
func TestFollowingItNeverTurnsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		work, replicas := 100+random.Float64()*20_000, 1+random.IntN(40)
		var rose, fell bool
		for range 50 {
			loads := make([]load, replicas)
			for i := range loads {
				loads[i].strain = min(int64(work/float64(replicas)*(0.95+random.Float64()/10)), table.Saturated)
			}
			next := Of(state(loads...)).Replicas
			rose = rose || next > replicas
			fell = fell || next < replicas
			replicas = next
		}
		if each := work / float64(replicas) / table.Saturated; rose && fell || each > 1.06*high {
			t.Fatalf("a load of %.0f ends with %d replicas; rose: %t, fell: %t", work, replicas, rose, fell)
		}
	}
}
