// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// warming runs test on an informer that holds a, and has taken a second to read b/x as warm, at version 20.
func warming(t *testing.T, test func(*testing.T, *fixture)) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.Hold(only("a"), only("b"))
		time.Sleep(time.Second)
		f.page(20, "", object("b", "x", 15))
		f.event(watch.Bookmark, object("", "", 20))
		f.wantHeard("add b/x@15")
		if f.wantSynced("a"); !f.Status().Warm.Equal(only("b")) {
			t.Errorf("Warm = %v, want b", f.Status().Warm)
		}
		test(t, f)
	})
}

// win makes b held, with the server at a version.
func (f *fixture) win(version int) {
	f.locked(func() { f.version = version })
	f.hold("a", "b")
}

func TestWarmRangeIsSyncedByProof(t *testing.T) {
	for _, proof := range []watch.EventType{watch.Bookmark, watch.Modified} {
		warming(t, func(t *testing.T, f *fixture) {
			f.win(30)
			if seconds := *f.last(&f.watches).Options.TimeoutSeconds; seconds != 3 {
				t.Errorf("the watch is for %d s, too long for a bookmark", seconds)
			}
			f.event(watch.Modified, object("b", "x", 29))
			f.wantSynced("a")
			f.event(proof, object("a", "x", 30))
			f.wantSynced("a", "b")
			f.pass()
			f.wantLists(2)
		})
	}
}

func TestExpectedProofHasItsWatchOpenAlready(t *testing.T) {
	warming(t, func(t *testing.T, f *fixture) {
		wantWatches := func(want int, seconds int64) {
			t.Helper()
			if got, length := f.count(&f.watches), *f.last(&f.watches).Options.TimeoutSeconds; got != want || min(length, 44) != seconds {
				t.Fatalf("%d watches, the last for %d s; want %d, and %d s", got, length, want, seconds)
			}
		}
		before := f.count(&f.watches)
		f.Expect(only("b"))
		synctest.Wait()
		wantWatches(before+1, 3)
		f.event(watch.Bookmark, object("", "", 25))
		wantWatches(before+2, 3)

		f.Expect(nil)
		f.win(30)
		wantWatches(before+2, 3)
		// This bookmark was on its way before the version, and the watch will get no other.
		f.event(watch.Bookmark, object("", "", 29))
		f.wantSynced("a")
		wantWatches(before+3, 3)
		f.event(watch.Bookmark, object("", "", 30))
		f.wantSynced("a", "b")
		f.pass()
		f.wantLists(2)
		wantWatches(before+4, 44)
	})
}

// On a quiet resource, a watch from the last bookmark's version would get none, and a proof would wait for its end.
func TestExpectedProofWatchesFromBeforeTheLastBookmark(t *testing.T) {
	warming(t, func(t *testing.T, f *fixture) {
		f.Expect(only("b"))
		synctest.Wait()
		for range 3 {
			f.event(watch.Deleted, object("b", "x", 25))
			f.event(watch.Bookmark, object("", "", 25))
			if got := f.last(&f.watches).Options.ResourceVersion; !older(got, "25") {
				t.Errorf("the watch is from %s", got)
			}
		}
		f.wantHeard("delete b/x@25")
	})
}

func TestWatchThatIsCurrentNeedsNoBookmark(t *testing.T) {
	warming(t, func(_ *testing.T, f *fixture) {
		f.win(20)
		f.wantSynced("a", "b")
	})
}

func TestWarmRangeIsReadAgainWithoutProof(t *testing.T) {
	for name, fault := range map[string]func(*fixture){
		"no bookmark": func(f *fixture) { f.win(30); time.Sleep(shortWatch) },
		"a 410":       func(f *fixture) { f.win(30); f.failWatch(apierrors.NewResourceExpired("too old")) },
		"a restore":   func(f *fixture) { f.win(5) },
		"no version": func(f *fixture) {
			f.refuse = func(r Request) error {
				return map[bool]error{true: apierrors.NewServiceUnavailable("no")}[r.Options.Limit == 1]
			}
			f.win(30)
		},
	} {
		t.Run(name, func(t *testing.T) {
			warming(t, func(_ *testing.T, f *fixture) {
				fault(f)
				synctest.Wait()
				f.wantSynced("a")
				f.wantLists(3)
				f.locked(func() { f.refuse = nil })
				f.page(40, "", object("a", "x", 1), object("b", "x", 25))
				f.event(watch.Bookmark, object("", "", 40))
				f.wantSynced("a", "b")
				f.wantHeard("update b/x@25")
			})
		})
	}
}

func TestRangeWonDuringItsReadNeedsProof(t *testing.T) {
	holding(t, byNamespace, func(_ *testing.T, f *fixture) {
		f.Hold(only("a"), only("b"))
		time.Sleep(time.Second)
		f.win(30)
		f.page(20, "", object("b", "x", 15))
		f.wantSynced("a")
		f.event(watch.Bookmark, object("", "", 30))
		f.wantSynced("a", "b")
	})
}

func TestProofIsForOneWin(t *testing.T) {
	warming(t, func(_ *testing.T, f *fixture) {
		f.win(30)
		f.Hold(only("a"), only("b"))
		f.win(40)
		f.event(watch.Bookmark, object("", "", 30))
		f.wantSynced("a")
		f.event(watch.Bookmark, object("", "", 40))
		f.wantSynced("a", "b")
	})
}

func TestReadIsNarrowedToWhatIsStillHeld(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("a", "b", "c")
		f.hold("a", "b")
		f.page(20, "more", object("b", "x", 2), object("c", "x", 3))
		if got, want := f.last(&f.lists).ShardSelector, (hashrange.Selector{Key: hashrange.Namespace, Ranges: only("b")}).String(); got != want {
			t.Errorf("the next page has the selector %s, want %s", got, want)
		}
		f.page(20, "")
		f.wantCached("a/x", "b/x")
	})
}

func TestBytesAreThoseAfterTheTransform(t *testing.T) {
	strip := func(i *Informer) {
		_ = i.SetTransform(func(obj any) (any, error) { obj.(*corev1.ConfigMap).BinaryData = nil; return obj, nil })
	}
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		const size = 1 << 20
		before, grown := f.Status().Bytes, object("a", "x", 11)
		grown.BinaryData = map[string][]byte{"stripped": make([]byte, 4*size)}
		grown.Data = map[string]string{"kept": string(make([]byte, size))}
		f.event(watch.Modified, grown)
		if got := f.Status().Bytes; (got-before)/size != 1 || f.Counts()[0].Bytes != got {
			t.Errorf("Bytes went from %d to %d, and the counts are %v", before, got, f.Counts())
		}
		if f.hold(); f.Status().Bytes != 0 {
			t.Errorf("Bytes = %d with nothing cached", f.Status().Bytes)
		}
	}, strip)
}
