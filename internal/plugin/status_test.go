// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func ago(seconds int) *metav1.MicroTime {
	return &metav1.MicroTime{Time: now.Add(-time.Duration(seconds) * time.Second)}
}

const sample table.Component = "app"

// cluster is a healthy component at default timings, for a test to spoil.
type cluster struct {
	table   table.Table
	created time.Time
	buckets []*coordinationv1.Lease
	reports []*table.Report
	guards  []*coordinationv1.Lease
	// namespaces is nil if they cannot be listed.
	namespaces []string
}

// newCluster gives each pod an equal row, which has the namespaces <pod>-team-<n> for two n.
func newCluster(pods ...string) *cluster {
	c := &cluster{table: table.New(hashrange.Namespace, table.Nobody), created: ago(3600).Time}
	for i, pod := range pods {
		row := hashrange.Equal(uint64(i), uint64(len(pods)))
		c.buckets = append(c.buckets, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: sample.BucketName(fmt.Sprint(i)), UID: types.UID(fmt.Sprint(i)), Labels: sample.Labels(table.RoleBucket)},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &pod, LeaseDurationSeconds: new(int32(60)), AcquireTime: ago(3600), RenewTime: ago(3)},
		})
		c.reports = append(c.reports, &table.Report{
			Period: 10_000, Synced: table.Spans(hashrange.Set{row}), Whole: []string{"secrets"},
			Load: []table.Slice{{Start: table.Hash(row.First), Load: table.Load{Objects: 100, Bytes: 40e6, Work: table.Worker / 2}}},
		})
		c.table = c.table.Assign(row, c.buckets[i].UID)
		for n := 0; len(c.namespaces) < 2*(i+1); n++ {
			if name := fmt.Sprint(n, "-team"); row.Has(hashrange.Hash(name)) {
				c.namespaces = append(c.namespaces, name)
			}
		}
	}
	return c
}

// guard adds one of stock's Leases, with no label.
func (c *cluster) guard(holder string, age int) *coordinationv1.Lease {
	c.guards = append(c.guards, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("app.queue.%02d-of-02", len(c.guards))},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(60)), AcquireTime: ago(age), RenewTime: ago(age)},
	})
	return c.guards[len(c.guards)-1]
}

func (c *cluster) all(spoil func(*coordinationv1.Lease, *table.Report)) {
	for i := range c.buckets {
		spoil(c.buckets[i], c.reports[i])
	}
}

func (c *cluster) snapshot(t *testing.T) *snapshot {
	t.Helper()
	l := listing{now: now, leases: []coordinationv1.Lease{{ObjectMeta: metav1.ObjectMeta{
		Name: sample.TableName(), CreationTimestamp: metav1.NewTime(c.created),
		Labels: sample.Labels(table.RoleTable), Annotations: map[string]string{table.TableAnnotation: c.table.Encode()},
	}}}}
	for i, b := range c.buckets {
		if c.reports[i] != nil {
			b.Annotations = map[string]string{table.ReportAnnotation: c.reports[i].Encode()}
		}
		l.leases = append(l.leases, *b)
	}
	for _, g := range c.guards {
		l.leases = append(l.leases, *g)
	}
	for i := range l.leases {
		l.leases[i].Namespace = "system"
	}
	s, err := l.snapshot(component{namespace: "system"})
	if err != nil {
		t.Fatal(err)
	}
	if c.namespaces != nil {
		s.name(c.namespaces)
	}
	return s
}

func TestStatusIsAsTheManualShows(t *testing.T) {
	c := newCluster("a", "b", "c")
	c.all(func(_ *coordinationv1.Lease, r *table.Report) {
		r.Filtering = filtering.ByNamespace
		r.Memory = table.Memory{Capacity: 100e6, Room: 50e6}
		r.Build = "v0.1.0"
		r.Strain = 500
	})
	c.reports[1].Backlog = table.Backlog{Keys: 420, Wait: 31_000}
	c.reports[1].Borrowed = []table.Borrowed{{Resource: "pods", Whole: true, Objects: 200, Bytes: 4e6}, {Resource: "configmaps", Objects: 12, Bytes: 30e3}}
	c.buckets[2].Spec.RenewTime = ago(23)
	s := c.snapshot(t)
	manual, err := os.ReadFile("../../docs/operating.md")
	if text := render(t, s, ""); err != nil || !strings.Contains(string(manual), "```\n"+text+"```\n") {
		t.Errorf("docs/operating.md lacks this: %v\n%s", err, text)
	}
	if o, err := s.owner("x", location{Place: hashrange.At(1<<64 - 1)}); err != nil || render(t, o, "name") != "app.bucket-2\n" || o.Note != "c has stopped renewing" {
		t.Errorf("owner() = %+v, %v", o, err)
	}
}

func TestStatusSaysWhoseKeysWaitAndWhatNeedsAPerson(t *testing.T) {
	const (
		fine    = "Every row is owned, and none is moving.\n"
		nobody  = "Needs attention: No replica is running, or none can renew its Lease. Check the pods in namespace system.\n"
		tooLong = "Needs attention: Keys have waited for over 5m, which is longer than they should. The replicas' logs say why.\n"
		after   = "Unowned: every key: stock replicas have stopped, and their last reconciles may still be running."
	)
	waiting := func(_ *coordinationv1.Lease, r *table.Report) { r.Waiting, r.Synced = true, nil }
	released := func(l *coordinationv1.Lease, _ *table.Report) { l.Spec.HolderIdentity = nil }
	pause := func(cause gaps.Cause) func(*cluster) {
		return func(c *cluster) {
			c.reports[1].Paused = []table.Pause{{Cause: string(cause), Ranges: c.reports[1].Synced}}
		}
	}
	// B stands for the namespaces of the pod b.
	for name, tc := range map[string]struct {
		spoil func(*cluster)
		want  string
	}{
		"one renewal missed":  {func(c *cluster) { c.buckets[1].Spec.RenewTime = ago(19) }, fine},
		"two renewals missed": {func(c *cluster) { c.buckets[1].Spec.RenewTime = ago(20) }, "Unowned: B: b has stopped renewing. The others take over in 40s.\n"},
		"the other joined after the death": {
			func(c *cluster) { c.buckets[1].Spec.RenewTime, c.buckets[0].Spec.AcquireTime = ago(900), ago(10) },
			"Unowned: B: b has stopped renewing. The others take over in 50s.\n",
		},
		"the takeover is late": {
			func(c *cluster) { c.buckets[1].Spec.RenewTime = ago(90) },
			"Unowned: B: b has stopped renewing. That was due to end 30s ago, but a failing API server puts it off.\n",
		},
		"the takeover does not come": {func(c *cluster) { c.buckets[1].Spec.RenewTime = ago(301) }, "Unowned: B: b has stopped renewing.\n" + tooLong},
		"namespaces cannot be listed": {
			func(c *cluster) { c.reports[1].Synced, c.namespaces = nil, nil },
			"Moving: [0x8000000000000000, 0x10000000000000000): b is reading it.\n" +
				"The namespaces could not be listed, so ranges of their hashes are shown. \"kubectl shard which NAMESPACE\" says whether one waits.\n",
		},
		"under the UID key": {
			func(c *cluster) { c.reports[1].Leaving, c.table.Key = true, hashrange.UID }, "Moving: about 50% of the keys: b is draining it.\n",
		},
		"all have exited": {func(c *cluster) { c.all(released) }, "Unowned: every key: its owner has exited or was fenced. No replica is there to take over.\n" + nobody},
		"the table was lost": {
			func(c *cluster) { c.table, c.created = table.New(hashrange.Namespace, table.Unknown), ago(15).Time },
			"Unowned: every key: the table was lost, and replicas may still have been at work under the old one. The wait ends in 45s.\n",
		},
		"a Lease was deleted": {func(c *cluster) { c.buckets = c.buckets[:1] }, "Unowned: B: its owner's Lease was deleted. The others take over within 60s.\n"},
		"a slow drain":        {pause(gaps.Draining), "Moving: B: b is draining it.\n"},
		"a failing read":      {pause(gaps.CannotRead), "Unowned: B: b cannot sync it.\nNeeds attention: b cannot sync its share. Its log says more.\n"},
		"a stall, in the replica's own words": {
			func(c *cluster) { pause(gaps.CannotRead)(c); c.reports[1].Paused[0].Detail = "no\x1b[2J" },
			"Unowned: B: b cannot sync it: no\\x1b[2J.\nNeeds attention: b cannot sync its share. Its log says more.\n",
		},
		"a newer cause": {pause("novel"), "Unowned: B: b gives the cause novel.\n"},
		"a stale cache": {
			func(c *cluster) { c.reports[1].Stale = []string{"pods"} },
			"Unowned: B: b cannot catch up with pods.\nNeeds attention: b cannot catch up with pods. Its log says why.\n",
		},
		"no room": {
			func(c *cluster) {
				r := c.reports[1]
				r.Synced, r.Memory = nil, table.Memory{Capacity: 100e6, Parked: r.Synced, Waiting: 100e6}
			},
			"Unowned: B: b has no memory left for it.\n" +
				"Needs attention: About 100 MB of objects fit in no replica's memory. Replicas to add: 2. A higher memory limit would also do.\n",
		},
		"a report that cannot be read": {
			func(c *cluster) { c.reports[1] = nil },
			fine + "Needs attention: The report of b cannot be read. Use a kubectl-shard that is as new as the controller.\n",
		},

		"stock works": {
			func(c *cluster) { c.all(waiting); c.guard("old-1_uuid", 9); c.guard("", 2) },
			"Stock replicas have every key (old-1). The sharded ones take over 60s after the last of them has stopped.\n",
		},
		"stock works under other names": {
			func(c *cluster) { c.all(waiting) }, "Stock replicas have every key. The sharded ones take over 60s after the last of them has stopped.\n",
		},
		"stock renews less often": {
			func(c *cluster) { c.all(waiting); c.reports[0].StockPeriod = 25_000; c.guard("old-1_uuid", 24) },
			"Stock replicas have every key (old-1). The sharded ones take over 60s after the last of them has stopped.\n",
		},
		"the clocks are ahead, and all are dead": {
			func(c *cluster) {
				c.all(func(l *coordinationv1.Lease, r *table.Report) { l.Spec.RenewTime, r.Skew = ago(3), 120_000 })
			},
			"Unowned: 0-team, 1-team: a has stopped renewing. No replica is there to take over.\n" +
				"Unowned: B: b has stopped renewing. No replica is there to take over.\n" + nobody,
		},
		"the clocks are behind, and all work": {
			func(c *cluster) {
				c.all(func(l *coordinationv1.Lease, r *table.Report) { l.Spec.RenewTime, r.Skew = ago(123), -120_000 })
			},
			fine,
		},
		"stock's clock is behind": {
			func(c *cluster) {
				c.all(released)
				c.guard("old-1_uuid", 123).ManagedFields = []metav1.ManagedFieldsEntry{
					{Time: &metav1.Time{Time: ago(3).Time}, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:renewTime":{}}}`)},
					{Time: &metav1.Time{Time: ago(900).Time}, FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{}}`)},
				}
			},
			"Stock replicas have every key (old-1).\n",
		},
		"stock was killed": {func(c *cluster) { c.all(waiting); c.guard("old-1_uuid", 25) }, after + " The wait ends in 95s.\n"},
		"stock has stopped": {
			func(c *cluster) {
				c.all(waiting)
				c.guard("knshard:app", 12).Annotations = map[string]string{table.SettlingAnnotation: "x"}
			},
			after + " The wait ends in 48s.\n",
		},
		"rolled back": {func(c *cluster) { c.all(released); c.guard("old-1_uuid", 3) }, "Stock replicas have every key (old-1).\n"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster("a", "b")
			// The second half of the hashes has the empty namespace.
			want := strings.Replace(tc.want, ": B:", ": "+strings.Join(slices.Sorted(slices.Values(c.namespaces[2:])), ", ")+", cluster-scoped objects:", 1)
			tc.spoil(c)
			paragraphs := strings.Split(render(t, c.snapshot(t), ""), "\n\n")
			if diff := cmp.Diff(want, strings.TrimPrefix(paragraphs[2], "Kept whole: secrets.\n")); diff != "" {
				t.Errorf("status (-want +got):\n%s", diff)
			}
		})
	}
}

func TestManyNamespacesAreCutShortUnlessWide(t *testing.T) {
	c := newCluster("a", "b")
	c.reports[0].Synced, c.namespaces = nil, nil
	for n := 0; len(c.namespaces) < 100; n++ {
		if name := fmt.Sprint(n, "-team"); hashrange.Hash(name) < 1<<63 {
			c.namespaces = append(c.namespaces, name)
		}
	}
	for output, want := range map[string]int{"": fewNames, "wide": 100, "json": 100} {
		text := render(t, c.snapshot(t), output)
		if got := strings.Count(text, "-team"); got != want || strings.Contains(text, "92 more namespaces") != (want < 100) {
			t.Errorf("-o %q names %d namespaces, want %d:\n%s", output, got, want, text)
		}
	}
}

func TestStoredLeasesOpenWhole(t *testing.T) {
	for version, want := range map[string][]string{
		"v1": {"sharded by namespace, epoch 7", "sample-6d4f8b7c9-x2x7q", "Leaving", "tenant-042 (25)"},
		"v2": {"sharded by owner, epoch 2", "sample.bucket-nb4cqx6w"},
	} {
		t.Run(version, func(t *testing.T) {
			files, _ := filepath.Glob(filepath.Join("../pure/table/testdata", version, "*.yaml"))
			l := listing{now: time.Date(2026, 12, 1, 9, 30, 1, 0, time.UTC)}
			for _, file := range files {
				lease := coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "system"}}
				text, err := os.ReadFile(file)
				if err := errors.Join(err, yaml.Unmarshal(text, &lease)); err != nil {
					t.Fatal(err)
				}
				l.leases = append(l.leases, lease)
			}
			s, err := l.snapshot(component{namespace: "system"})
			if err != nil {
				t.Fatal(err)
			}
			if s.Replicas[0].lease.Report == nil {
				t.Error("the report cannot be read")
			}
			status := render(t, s, "wide")
			for _, text := range want {
				if !strings.Contains(status, text) {
					t.Errorf("the status lacks %q:\n%s", text, status)
				}
			}
		})
	}
}

func TestFilteringFollowsFromTheMode(t *testing.T) {
	for mode, want := range map[filtering.Mode]string{filtering.ByRange: "server-side", filtering.ByNamespace: "fallback", filtering.InClient: "fallback"} {
		c := newCluster("a")
		c.reports[0].Filtering = mode
		if got := c.snapshot(t).Replicas[0].Filtering; got != want {
			t.Errorf("in mode %s, filtering is %q, want %q", mode, got, want)
		}
	}
}
