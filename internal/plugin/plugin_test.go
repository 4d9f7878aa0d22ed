// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/filtering"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// leases returns a table with an equal row for each pod, and their buckets.
func leases(pods []string, tweak func(i int, l *coordinationv1.Lease, r *table.Report)) (all []coordinationv1.Lease) {
	const c table.Component = "app"
	t := table.New(hashrange.Namespace, table.Nobody)
	for i, pod := range pods {
		row := hashrange.Equal(uint64(i), uint64(len(pods)))
		l := coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: c.BucketName(fmt.Sprint(i)), UID: types.UID(fmt.Sprint(i)), Labels: c.Labels(table.RoleBucket)},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &pod, LeaseDurationSeconds: new(int32(60)), RenewTime: &metav1.MicroTime{Time: now.Add(-3 * time.Second)}},
		}
		r := &table.Report{Synced: table.Spans(hashrange.Set{row}), Load: []table.Slice{{Load: table.Load{Objects: 100}}}}
		tweak(i, &l, r)
		l.Annotations = map[string]string{table.ReportAnnotation: r.Encode()}
		t, all = t.Assign(row, l.UID), append(all, l)
	}
	return append(all, coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name: c.TableName(), Labels: c.Labels(table.RoleTable), Annotations: map[string]string{table.TableAnnotation: t.Encode()},
	}})
}

func render(t *testing.T, r result, output format) string {
	t.Helper()
	var out bytes.Buffer
	a := &app{output: output}
	a.Out = &out
	if err := a.print(r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestStatus(t *testing.T) {
	s, err := newSnapshot("system", "", leases([]string{"a", "b", "c", "d"}, func(i int, l *coordinationv1.Lease, r *table.Report) {
		switch i {
		case 1:
			r.Synced, r.Load, r.Fallback = nil, nil, true
		case 2:
			l.Spec.RenewTime.Time = now.Add(-90 * time.Second)
		case 3:
			r.Leaving, r.Fallback, r.Filtering = true, true, filtering.ByNamespace
		}
	}), now)
	if err != nil {
		t.Fatal(err)
	}
	const want = `system/app: 300 objects, sharded by namespace, epoch 1

BUCKET         POD   LOAD                        OBJECTS   ROWS   RENEWED   STATE     FILTERING
app.bucket-0   a     #######.............  33%   100       1      3s ago    Active    range
app.bucket-1   b     ....................   0%   0         1      3s ago    Syncing   client
app.bucket-2   c     #######.............  33%   100       1      90s ago   Expired   range
app.bucket-3   d     #######.............  33%   100       1      3s ago    Leaving   namespace

Unowned: [0x8000000000000000, 0xc000000000000000): c has stopped renewing
Moving: [0x4000000000000000, 0x8000000000000000): b is reading it
Moving: [0xc000000000000000, 0x10000000000000000): d is draining it
`
	if diff := cmp.Diff(want, render(t, s, "")); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
	if o, err := s.owner("x", 1<<62); err != nil || render(t, o, "name") != "app.bucket-1\n" || o.Note != "b is reading it" {
		t.Errorf("owner() = %+v, %v", o, err)
	}
}

func TestClusterTextCannotDriveTheTerminal(t *testing.T) {
	const nasty = "x\x1b[2J\r\n\t\u009b\u202e\x7f"
	s, err := newSnapshot("system", "", leases([]string{nasty}, func(_ int, _ *coordinationv1.Lease, r *table.Report) {
		r.LargestNamespace, r.Largest = nasty, 100
	}), now)
	if err != nil {
		t.Fatal(err)
	}
	for _, output := range []format{"", "wide", "json", "yaml"} {
		text := render(t, s, output)
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || !strings.Contains(text, `x1b[2J`) {
			t.Errorf("-o %s printed %q", output, text)
		}
	}
}

func TestPlanNamesWhatIsTooBig(t *testing.T) {
	byNamespace := map[string]int{"giant": 1000, "a": 10, "b": 10}
	weights := map[uint64]int{}
	for name, n := range byNamespace {
		weights[hashrange.Hash(name)] = n
	}
	p := newPlan(hashrange.Namespace, balance.NewPoints(weights), byNamespace, 5)
	if diff := cmp.Diff([]namespace{{"giant", 1000}}, p.TooBig); diff != "" {
		t.Errorf("too big (-want +got):\n%s", diff)
	}
	var all hashrange.Set
	for _, text := range p.names() {
		s, err := hashrange.Parse(text)
		if err != nil || !all.Intersect(s.Ranges).Empty() {
			t.Fatalf("%q is invalid, or overlaps another: %v", text, err)
		}
		all = all.Union(s.Ranges)
	}
	if !all.Equal(hashrange.All()) {
		t.Errorf("the selectors cover only %v", all)
	}
}
