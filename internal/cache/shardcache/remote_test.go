// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

func readingThrough(cfg Config, list func(context.Context, Request) (runtime.Object, error)) Config {
	cfg.ReadThrough = func() bool { return true }
	cfg.List = list
	return cfg
}

func TestEqualLookupsShareARequest(t *testing.T) {
	var requests atomic.Int64
	cfg := readingThrough(byNamespace, func(context.Context, Request) (runtime.Object, error) {
		requests.Add(1)
		time.Sleep(time.Second)
		return &corev1.ConfigMapList{Items: []corev1.ConfigMap{object("n", "x", 2)}}, nil
	})
	holding(t, cfg, func(t *testing.T, f *fixture) {
		var lookups sync.WaitGroup
		for range 10 {
			lookups.Go(func() { f.wantAnswer("x", "found") })
		}
		lookups.Wait()
		f.wantAnswer("x", "found")
		f.wantAnswer("", "NotFound")
		f.wantAnswer("a%2Fb", "NotFound")
		if _, err := f.lister.ConfigMaps("a").Get("absent"); !apierrors.IsNotFound(err) || requests.Load() != 2 {
			t.Errorf("%v, after %d requests; want NotFound from the cache, one request for ten lookups, and one since nothing is kept", err, requests.Load())
		}
		f.wantCached("a/x")
		f.wantHeard()
	})
}

func TestFailedLookupIsNeverNotFound(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"no answer":   func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"refused":     func(context.Context) error { return errors.New("connection refused") },
		"no resource": func(context.Context) error { return apierrors.NewNotFound(corev1.Resource("configmaps"), "") },
	} {
		t.Run(name, func(t *testing.T) {
			cfg := readingThrough(byNamespace, func(ctx context.Context, _ Request) (runtime.Object, error) { return nil, fail(ctx) })
			holding(t, cfg, func(t *testing.T, f *fixture) {
				f.wantAnswer("x", "failed")
				if s := f.Stats(); s.FailedGets != 1 || s.NotHeld != 0 {
					t.Errorf("Stats() = %+v", s)
				}
			})
		})
	}
}

func TestListThatIsReadThroughWaitsForTheServer(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	cfg := readingThrough(byNamespace, func(context.Context, Request) (runtime.Object, error) {
		if down.Load() {
			return nil, errors.New("connection refused")
		}
		return &corev1.ConfigMapList{Items: []corev1.ConfigMap{object("n", "x", 2)}}, nil
	})
	holding(t, cfg, func(t *testing.T, f *fixture) {
		time.AfterFunc(time.Minute, func() { down.Store(false) })
		all, err := f.lister.ConfigMaps("n").List(labels.Everything())
		if len(all) != 1 || err != nil || f.Stats().FailedLists == 0 || f.logs.FilterMessageSnippet("its caller waits").Len() != 1 {
			t.Errorf("List() = %v, %v, with %+v and the log %v", all, err, f.Stats(), f.logs.All())
		}
	})
}
