// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// badRules are the ways in which the proxy misbehaves. allHung reports whether each request that was to hang has.
func badRules() (rules map[string]rig.Rule, allHung func() bool) {
	var hangs []func() bool
	latency := func() rig.Rule { return rig.Delay(time.Second, 3*time.Second) }
	hang := func(match func(*http.Request) bool) rig.Rule {
		rule, hung := rig.HangOnce(match)
		hangs = append(hangs, hung)
		return rule
	}
	write := func(name string) func(*http.Request) bool {
		return func(req *http.Request) bool { return rig.IsLeaseWrite(req) && strings.Contains(req.URL.Path, name) }
	}
	return map[string]rig.Rule{
		"latency": latency(),
		"429":     rig.Chain(latency(), rig.Scatter(0.3, apierrors.NewTooManyRequests("busy", 1))),
		"503":     rig.Scatter(0.2, apierrors.NewServiceUnavailable("busy")),
		// One of stock's renewals, and one of each kind of request that knshard repeats.
		"hang": rig.Chain(hang(write("/"+stock)), hang(write(".bucket-")), hang(write("/"+leases+"-hang.idle")),
			hang(func(req *http.Request) bool { return rig.IsList(req, "leases") }),
			hang(func(req *http.Request) bool {
				return rig.IsWatch(req, "widgets") && req.URL.Query().Has("shardSelector")
			})),
	}, func() bool { return !slices.ContainsFunc(hangs, func(hung func() bool) bool { return !hung() }) }
}

// BenchmarkBadServer runs three replicas of knshard beside three of stock
// knative, through one bad proxy for each fault, at default timings. Every key
// is always due, so any time that it is not being reconciled is idle.
func BenchmarkBadServer(b *testing.B) {
	for range *repeat {
		for _, guards := range []int{30, 100} {
			badServer(b, guards)
		}
	}
}

func badServer(b *testing.B, guards int) {
	// Guards are renewed three times in this, and would have run out if they were not.
	const window, buckets, replicas = 4 * time.Minute, 10, 3
	bed := &bed{Cluster: rig.Start(b, rig.Options{})}
	defer bed.stopAll()
	bed.defaultTiming(buckets)
	keys := bed.Populate(rig.Tenants(30), 1, samplev1.WidgetSpec{Work: metav1.Duration{Duration: 2 * time.Second}, Every: metav1.Duration{Duration: time.Millisecond}})

	rules, allHung := badRules()
	proxies, groups := map[string]*rig.Proxy{}, map[[2]string][]*rig.Replica{}
	for fault := range rules {
		proxies[fault] = bed.Proxy()
		for _, variant := range []string{stock, leases} {
			name, group := variant+"-"+fault, [2]string{variant, fault}
			for i := range replicas {
				groups[group] = append(groups[group], bed.Replica(fmt.Sprint(name, "-", i), proxies[fault].Env, "--component="+name, "--passive",
					"--threads=30", fmt.Sprint("--leases=", variant == leases), fmt.Sprint("--idle-controllers=", guards/buckets-1)))
			}
		}
	}
	for group, replicas := range groups {
		if bed.WaitResumed(keys, time.Now(), replicas...); group[0] == leases {
			bed.WaitLevel(len(keys), replicas...)
		}
	}

	for fault, rule := range rules {
		proxies[fault].Switch(rule)
	}
	began := time.Now()
	if rig.Sleep(b, window); !allHung() {
		b.Error("a request that was to hang was never made")
	}
	for fault := range rules {
		f := figures{}
		for _, variant := range []string{stock, leases} {
			group := groups[[2]string{variant, fault}]
			f[variant+"-idle-%"] = 100 * rig.IdleShare(keys, began, began.Add(window), group...)
			f[variant+"-longest-pause-s"] = rig.LongestPause(keys, began, began.Add(window), group...).Seconds()
		}
		bed.CheckSafety(groups[[2]string{leases, fault}]...)
		publish(b, fmt.Sprintf("guards=%d/fault=%s", guards, fault), f, figures{"leases-idle-%": f["stock-idle-%"] + 1})
	}
}
