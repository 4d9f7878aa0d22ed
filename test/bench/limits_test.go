// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/test/internal/rig"
)

// BenchmarkServerFiltering is the API server's CPU for one write, as watchers
// and their rows grow. With no rows, every watcher gets every event.
func BenchmarkServerFiltering(b *testing.B) {
	bed := newBed(b, rig.Options{})
	bed.grow(1000)
	const writes = 600
	bed.churn(len(bed.keys), 500)
	for range *repeat {
		for _, tc := range [][2]uint64{{0, 0}, {8, 0}, {8, 1}, {8, 8}, {64, 0}, {64, 1}, {64, 8}, {64, 64}, {256, 8}} {
			watchers, rows := tc[0], tc[1]
			ctx, cancel := context.WithCancel(b.Context())
			list, err := bed.Sample.SampleV1().Widgets("").List(ctx, metav1.ListOptions{Limit: 1})
			rig.Check(b, err)
			for i := range watchers {
				var ranges hashrange.Set
				for row := range rows {
					ranges = append(ranges, hashrange.Equal(row*watchers+i, rows*watchers))
				}
				stream, err := bed.Sample.SampleV1().RESTClient().Get().Resource("widgets").VersionedParams(&metav1.ListOptions{
					Watch: true, ResourceVersion: list.ResourceVersion, ShardSelector: hashrange.Selector{Key: hashrange.UID, Ranges: ranges}.String(),
				}, metav1.ParameterCodec).Stream(ctx)
				rig.Check(b, err)
				go func() { _, _ = io.Copy(io.Discard, stream) }()
			}
			before := cpu(b, bed.ServerPID())
			bed.churn(writes, 200)
			used := cpu(b, bed.ServerPID()) - before
			cancel()
			publish(b, fmt.Sprintf("watchers=%d/rows=%d", watchers, rows), figures{"server-ms/write": used * 1000 / writes}, nil)
		}
	}
}

// BenchmarkLeaseTraffic runs the coordinators of many replicas in this process.
func BenchmarkLeaseTraffic(b *testing.B) {
	for _, n := range []int{8, 64} {
		b.Run(fmt.Sprint("N=", n), func(b *testing.B) {
			c := rig.Start(b, rig.Options{})
			fleet := c.Fleet(rig.Tenants(10_000), time.Minute, 40*time.Second, retryPeriod)
			for range n {
				fleet.Join()
			}
			fleet.WaitLevel()
			// during returns the bytes read by all, their writes, and the server's CPU seconds.
			during := func(do func()) (bytes, writes, server float64) {
				before, serverBefore := fleet.Traffic.State(), cpu(b, c.ServerPID())
				do()
				after := fleet.Traffic.State()
				return float64(after.Bytes - before.Bytes), float64(after.BucketWrites - before.BucketWrites), cpu(b, c.ServerPID()) - serverBefore
			}
			const periods = 3
			rig.Sleep(b, retryPeriod/2)
			bytes, writes, server := during(func() { rig.Sleep(b, periods*retryPeriod) })
			seconds := periods * retryPeriod.Seconds()
			rig.Report(b, "renewals/period", writes/float64(n)/periods, 1.05)
			b.ReportMetric(bytes/1e3/seconds, "kB/s")
			b.ReportMetric(server/seconds, "server-cores")
			bytes, _, _ = during(func() { fleet.LeaveOldest(); fleet.WaitLevel(); rig.Sleep(b, 2*time.Second) })
			b.ReportMetric(bytes/1e6, "MB/leave")
		})
	}
}
