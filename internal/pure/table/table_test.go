// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package table

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
)

// golden reads a Lease as version 1 stored it. Never edit those files: add a folder for a new version.
func golden(t testing.TB, role string) *coordinationv1.Lease {
	t.Helper()
	return goldenIn(t, "v1", role)
}

func goldenIn(t testing.TB, version, role string) *coordinationv1.Lease {
	t.Helper()
	l := &coordinationv1.Lease{}
	data, err := os.ReadFile("testdata/" + version + "/" + role + ".yaml")
	if err := errors.Join(err, yaml.UnmarshalStrict(data, l)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(Component("sample").Labels(role), l.Labels); diff != "" {
		t.Errorf("labels (-now +stored):\n%s", diff)
	}
	return l
}

func TestVersion1Table(t *testing.T) {
	l := golden(t, RoleTable)
	stored := l.Annotations[TableAnnotation]
	want := Table{Key: hashrange.Namespace, Epoch: 7, Rows: []Row{
		{0, "0b6f6c1e-7d0a-4f5e-8a55-1f3c2d4e5a60"},
		{0xefdbf17e9379be20, "9c1d2b3a-44e8-4c07-b1aa-6e5f7a8b9c0d"},
		{0xf000000000000000, Unknown},
		{math.MaxUint64, Nobody},
	}}
	for _, text := range []string{stored, strings.ReplaceAll(stored, `{"`, `{"later":[1],"`)} {
		got, err := Decode(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("Decode(%s): %v (-want +got):\n%s", text, err, diff)
		}
	}
	if got := want.Encode(); got != strings.Replace(stored, `"version":1`, `"version":2`, 1) || l.Name != Component("sample").TableName() {
		t.Errorf("Encode() = %s, want %s", got, stored)
	}
}

func TestVersion1Bucket(t *testing.T) {
	l := golden(t, RoleBucket)
	stored := l.Annotations[ReportAnnotation]
	want := &Report{
		FirstTable: "5e0c9f4a-2b1d-4e6f-9a3c-7d8e9f0a1b2c", Epoch: 7,
		Synced:  []Span{{0, 0xefdbf17e9379be1f}},
		Load:    []Slice{{0x10, Load{Objects: 30}}, {0xefd8000000000000, Load{Objects: 12}}},
		Largest: 25, LargestNamespace: "tenant-042", Smallest: 1,
		Leaving: true, BackingOff: true, Waiting: true, Filtering: filtering.InClient,
	}
	for _, text := range []string{stored, strings.ReplaceAll(stored, `{"`, `{"later":[1],"`)} {
		got, err := DecodeReport(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("DecodeReport(%s): %v (-want +got):\n%s", text, err, diff)
		}
	}
	if l.Name != Component("sample").BucketName("nb4cqx6w") || Duration(l) != time.Minute {
		t.Errorf("this release does not recognise %v", l)
	}
}

// The reports beside a table of version 2 may be of version 1.
func TestVersion2(t *testing.T) {
	stored := goldenIn(t, "v2", RoleTable).Annotations[TableAnnotation]
	want := Table{Key: hashrange.Owner, Epoch: 2, Rows: []Row{{0, "0b6f6c1e-7d0a-4f5e-8a55-1f3c2d4e5a60"}}}
	if got, err := Decode(stored); err != nil || !cmp.Equal(want, got) || want.Encode() != stored {
		t.Errorf("Decode() = %v, %v, and Encode() = %s; stored is %s", got, err, want.Encode(), stored)
	}
	stored = goldenIn(t, "v2", RoleBucket).Annotations[ReportAnnotation]
	report := &Report{Epoch: 2, Filtering: filtering.ByRange, Kinds: ownership.Kinds{{Kind: "Pod", Divided: true}, {Group: "ci.dev", Kind: "Fleet", ClusterScoped: true, Reconciled: true}}}
	if got, err := DecodeReport(stored); err != nil || !cmp.Equal(report, got) {
		t.Errorf("DecodeReport(%s) = %v, %v", stored, got, err)
	}
	report.Claims = []Span{{1, 2}}
	if got, err := DecodeReport(report.Encode()); err != nil || !cmp.Equal(report, got) || !strings.HasPrefix(report.Encode(), `{"version":2,`) {
		t.Errorf("DecodeReport(%s) = %v, %v", report.Encode(), got, err)
	}
}

func TestVersion3(t *testing.T) {
	stored := goldenIn(t, "v3", RoleTable).Annotations[TableAnnotation]
	want := Table{Key: hashrange.Namespace, Epoch: 2, Rows: []Row{{0, "0b6f6c1e-7d0a-4f5e-8a55-1f3c2d4e5a60"}}, NamespaceKeys: []string{"namespaces"}}
	if got, err := Decode(stored); err != nil || !cmp.Equal(want, got) || want.Encode() != stored {
		t.Errorf("Decode() = %v, %v, and Encode() = %s; stored is %s", got, err, want.Encode(), stored)
	}
}

func TestVersion1Guard(t *testing.T) {
	l := golden(t, RoleGuard)
	if Holder(l) != Component("sample").GuardHolder() || l.Annotations[SettlingAnnotation] == "" || l.Annotations[DrainedAnnotation] == "" {
		t.Errorf("this release does not recognise %v", l)
	}
}

func TestDecodeNamesTheFault(t *testing.T) {
	rows := func(rows string) string { return `{"version":1,"key":"uid","rows":[` + rows + `]}` }
	for text, want := range map[string]string{
		"":                                   "unexpected end",
		"null":                               "no version",
		`{"version":"1"}`:                    "cannot unmarshal",
		`{"version":4,"rows":"new"}`:         "unknown format version 4",
		`{"version":1,"key":"name"}`:         "not a shard key",
		rows(``):                             "no row starts at 0",
		rows(`{"start":"0x1","bucket":"a"}`): "no row starts at 0",
		rows(`{"start":"zero"}`):             "not a 64-bit hash",
		rows(`{"start":"0x0"}`):              "no bucket",
		rows(`{"start":"0x0","bucket":"a"},{"start":"0x0","bucket":"b"}`): "does not start after",
	} {
		_, err := Decode(text)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrVersion) != strings.Contains(want, "format") {
			t.Errorf("Decode(%s) error = %v, want %q", text, err, want)
		}
	}
	for _, text := range []string{"{", `{"version":1,"largest":-1}`, `{"version":1,"synced":[{"first":"0x2","last":"0x1"}]}`,
		`{"version":1,"offers":[{"ranges":[{"first":"0x2","last":"0x1"}]}]}`, `{"version":1,"load":[{"bytes":-1}]}`, `{"version":1,"memory":{"room":9223372036854775807}}`} {
		if _, err := DecodeReport(text); err == nil {
			t.Errorf("DecodeReport(%s) found nothing wrong", text)
		}
	}
}

func TestAssignChangesOnlyItsRange(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	hashes := []uint64{0, 1, 2, 3, 1 << 63, math.MaxUint64 - 1, math.MaxUint64}
	before := New(hashrange.UID, "a")
	for range 2000 {
		i, j := rng.IntN(len(hashes)), rng.IntN(len(hashes))
		r, bucket := hashrange.Range{First: hashes[min(i, j)], Last: hashes[max(i, j)]}, []types.UID{"a", "b", "c"}[rng.IntN(3)]
		after := before.Assign(r, bucket)
		if decoded, err := Decode(after.Encode()); err != nil || !cmp.Equal(decoded, after) {
			t.Fatalf("%v is not a valid, merged table: %v", after, err)
		}
		for _, hash := range hashes {
			want := before.Owner(hash)
			if r.Has(hash) {
				want = bucket
			}
			if after.Owner(hash) != want || !after.Shares()[want].Has(hash) {
				t.Fatalf("%v with %v given to %s is %v", before, r, bucket, after)
			}
		}
		before = after
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(golden(f, RoleTable).Annotations[TableAnnotation])
	f.Fuzz(func(t *testing.T, text string) {
		table, err := Decode(text)
		if err != nil {
			return
		}
		var all hashrange.Set
		for _, share := range table.Shares() {
			if all.Overlaps(share) {
				t.Fatalf("rows overlap in %s", text)
			}
			all = all.Union(share)
		}
		if !all.Equal(hashrange.All()) {
			t.Fatalf("rows leave a hole in %s", text)
		}
	})
}

func TestShortage(t *testing.T) {
	full := func(waiting, oversize int64) *Report {
		return &Report{Synced: []Span{{}}, Memory: Memory{Capacity: 100, Waiting: waiting, Oversize: oversize}}
	}
	for want, reports := range map[Shortage][]*Report{
		{}:                                       {full(0, 0), {}},
		{Bytes: 91, Replicas: 2}:                 {full(90, 0), full(1, 0)},
		{Bytes: 500, Oversize: 500}:              {full(500, 500)},
		{Bytes: 550, Oversize: 500, Replicas: 1}: {full(550, 500)},
		{Bytes: 180, Replicas: 1}:                {full(180, 0), {Memory: Memory{Capacity: 100, Room: 90}}},
	} {
		if got := ShortageOf(reports); got != want {
			t.Errorf("ShortageOf() = %+v, want %+v", got, want)
		}
	}
}
