// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/pure/filtering"
)

func status(code int32) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code}}
}

// selectorSize is that in a URL. Exclusions are sent as they are.
func selectorSize(r Request) int {
	return len(url.QueryEscape(r.ShardSelector)) + len(r.Options.FieldSelector)
}

// limit refuses the requests whose selector is longer than size.
func (f *fixture) limit(size int, err error) {
	f.locked(func() {
		f.refuse = func(r Request) error {
			if selectorSize(r) > size {
				return err
			}
			return nil
		}
	})
}

// serve answers every read with items, for some time.
func (f *fixture) serve(d time.Duration, items ...corev1.ConfigMap) {
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: "10"}, Items: items}
	for end := time.After(d); ; {
		select {
		case f.pages <- page{list: list}:
		case <-end:
			synctest.Wait()
			return
		}
	}
}

func (f *fixture) refusalsLogged() int {
	return f.logs.FilterMessageSnippet("refuses a selector").Len()
}

// crowded knows of more namespaces than any selector can hold. Even those of one page come to over 8 kB.
func crowded(byRange support) Config {
	cfg := excluding()
	cfg.Support = byRange
	chooser := exclusion.NewChooser(cfg.Names)
	for i := range 5000 {
		chooser.NoteObjects(fmt.Sprintf("tenant-%040d", i), 1)
	}
	return cfg
}

func TestRefusedSelectorIsShrunkOrDropped(t *testing.T) {
	for name, err := range map[string]error{
		"400":                status(http.StatusBadRequest),
		"403":                status(http.StatusForbidden),
		"414":                status(http.StatusRequestURITooLong),
		"431":                status(http.StatusRequestHeaderFieldsTooLarge),
		"500":                status(http.StatusInternalServerError),
		"a reset stream":     &url.Error{Err: errors.New("stream error: stream ID 3; PROTOCOL_ERROR")},
		"a reset connection": &url.Error{Err: io.EOF},
	} {
		for _, tc := range []struct {
			byRange     support
			limit, want int
			mode        filtering.Mode
			lines       int
		}{
			{limit: 8000, want: 7000, mode: filtering.ByNamespace, lines: 1},
			{limit: 2000, want: 1500, mode: filtering.ByNamespace, lines: 1},
			{mode: filtering.InClient, lines: 1},
			{byRange: true, mode: filtering.InClient, lines: 2},
		} {
			t.Run(fmt.Sprint(name, " above ", tc.limit, " by range ", tc.byRange), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := newFixture(t, crowded(tc.byRange))
					f.limit(tc.limit, err)
					f.hold("a")
					f.serve(3*time.Second, object("a", "x", 1))
					f.wantSynced("a")
					f.wantMode(tc.mode)
					if got := selectorSize(f.last(&f.watches)); got < tc.want || f.refusalsLogged() != tc.lines {
						t.Errorf("a selector of %d bytes after %d lines, want at least %d after %d", got, f.refusalsLogged(), tc.want, tc.lines)
					}
				})
			})
		}
	}
}

func TestSelectorThatOnlyWatchesCannotHave(t *testing.T) {
	for name, tc := range map[string]struct {
		fault func(*fixture) error
		reads int
	}{
		"refused": {func(*fixture) error { return status(http.StatusBadRequest) }, 1},
		"failing": {func(*fixture) error { return status(http.StatusBadGateway) }, 2},
		"cut":     {func(f *fixture) error { f.watcher.Stop(); return nil }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			holding(t, byNamespace, func(_ *testing.T, f *fixture) {
				f.locked(func() {
					f.refuse = func(r Request) error {
						if r.Options.AllowWatchBookmarks && r.ShardSelector != "" {
							return tc.fault(f)
						}
						return nil
					}
				})
				f.serve(70*time.Second, object("a", "x", 1))
				f.wantMode(filtering.InClient)
				f.wantFailing(false)
				f.wantLists(tc.reads)
				f.event(watch.Modified, object("a", "x", 11))
				f.wantHeard("update a/x@11")
			})
		})
	}
}

func TestSelectorIsNotBlamedForTheServer(t *testing.T) {
	requests := 0
	for name, refuse := range map[string]func(Request) error{
		"an outage":            func(Request) error { return status(http.StatusBadGateway) },
		"a bad label selector": func(Request) error { return status(http.StatusBadRequest) },
		"no right to watch": func(r Request) error {
			return map[bool]error{true: status(http.StatusForbidden)}[r.Options.AllowWatchBookmarks]
		},
		"an object that cannot be decoded": func(r Request) error {
			return map[bool]error{true: errors.New("cannot unmarshal")}[r.Options.Limit > 1]
		},
		"throttling": func(r Request) error {
			return map[bool]error{true: status(http.StatusTooManyRequests)}[r.ShardSelector != ""]
		},
		"scattered errors": func(Request) error {
			requests++
			return map[bool]error{true: status(http.StatusServiceUnavailable)}[requests%5 == 0]
		},
	} {
		t.Run(name, func(t *testing.T) {
			holding(t, byNamespace, func(t *testing.T, f *fixture) {
				f.locked(func() { f.refuse = refuse })
				f.hold("a", "b")
				f.serve(time.Hour, object("a", "x", 1))
				if f.refusalsLogged() > 0 {
					t.Error("the selector was dropped")
				}
			})
		})
	}
}

func TestLimitIsTriedLessAndLessOften(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.limit(0, status(http.StatusRequestURITooLong))
		f.serve(6 * time.Hour)
		refused := 0
		f.locked(func() {
			for _, r := range f.watches[1:] {
				refused += min(selectorSize(r), 1)
			}
		})
		// That is at the start, and after 10, 30, 70, 150 and 310 minutes.
		if refused != 6 || f.refusalsLogged() != 1 {
			t.Errorf("%d refusals and %d lines in six hours, want 6 and 1", refused, f.refusalsLogged())
		}
		f.limit(0, nil)
		f.serve(6 * time.Hour)
		f.wantMode(filtering.ByRange)
	})
}

func TestBudgetGrowsBackToWhatGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := crowded(false)
		f := newFixture(t, cfg)
		// A page's selector is long only among very many.
		for i := range 15_000 {
			cfg.Names.Note(fmt.Sprintf("%050d", i))
		}
		f.limit(20_000, status(http.StatusRequestURITooLong))
		for i := range 6 {
			f.hold(fmt.Sprint("gain-", i))
			f.serve(firstRest + time.Minute)
		}
		f.hold("a")
		f.serve(time.Second)
		if got := selectorSize(f.last(&f.lists)); got < 15_000 || got > 20_000 {
			t.Errorf("a selector of %d bytes under a limit of 20,000", got)
		}
	})
}
