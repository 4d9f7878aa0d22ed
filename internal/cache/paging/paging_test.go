// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package paging

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

func TestPagesAreBoundedInBytes(t *testing.T) {
	const objects, maxBytes = 3000, leastPage
	// Large objects come with no warning, and one is too large by itself.
	size := func(i int) int {
		switch {
		case i == 2500:
			return 2 * maxBytes
		case i/100 == 12:
			return 50_000
		}
		return 100
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		from, _ := strconv.Atoi(req.URL.Query().Get("continue"))
		limit, _ := strconv.Atoi(req.URL.Query().Get("limit"))
		var list corev1.ConfigMapList
		if limit == 0 || from+limit >= objects {
			limit = objects - from
		} else {
			list.Continue = strconv.Itoa(from + limit)
		}
		for i := from; i < from+limit; i++ {
			list.Items = append(list.Items, corev1.ConfigMap{Data: map[string]string{"i": strconv.Itoa(i), "x": strings.Repeat("x", size(i))}})
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(list)
	}))
	defer server.Close()
	client := coreclient.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1, WrapTransport: Bound}).ConfigMaps("")

	var read, requests int
	pager := Pager{Budget: &Budget{Free: func() int64 { return copies * maxBytes }}, List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		requests++
		return client.List(ctx, opts)
	}}
	check := func(page runtime.Object) error {
		list := page.(*corev1.ConfigMapList)
		if len(list.Items) > 1 && list.Size() > maxBytes && !pager.Unpaged {
			t.Errorf("a page of %d items has %d bytes", len(list.Items), list.Size())
		}
		for _, item := range list.Items {
			if item.Data["i"] != strconv.Itoa(read) {
				t.Fatalf("item %d is %s", read, item.Data["i"])
			}
			read++
		}
		return nil
	}
	if _, err := pager.Each(t.Context(), check); err != nil || read != objects || requests > 80 {
		t.Errorf("read %d of %d objects in %d requests: %v", read, objects, requests, err)
	}

	// This is the last resort against tokens that expire, so it must not fall back on pages.
	read, requests, pager.Unpaged = 0, 0, true
	if _, err := pager.Each(t.Context(), check); err != nil || read != objects || requests != 1 {
		t.Errorf("unpaged, it read %d of %d objects in %d requests: %v", read, objects, requests, err)
	}
}

func TestReadsShareWhatIsFree(t *testing.T) {
	const free = 800 << 20
	b := &Budget{Free: func() int64 { return free }}
	defer b.join()()
	leave := b.join()
	shared := b.pageBytes()
	leave()
	if alone := b.pageBytes(); alone != free/copies || shared != alone/2 {
		t.Errorf("a page may have %d bytes alone, and %d beside another read", alone, shared)
	}
}
