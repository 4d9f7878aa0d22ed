// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package backlog

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const workers, gained = 2, 1000

// fixture is a queue whose workers take turns, and a Backlog with the keys "0" to "999".
type fixture struct {
	*Backlog
	mu         sync.Mutex
	queued     []string
	reconciled []string
}

type fifo struct{ *fixture }

func (q fifo) Add(key types.NamespacedName)     { q.enqueue(key.Name) }
func (q fifo) AddFast(key types.NamespacedName) { q.enqueue(key.Name) }
func (fifo) Workers() int                       { return workers }

func (q fifo) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.queued)
}

func (f *fixture) enqueue(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.queued, name) {
		f.queued = append(f.queued, name)
	}
}

func (f *fixture) next() (name string, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queued) == 0 {
		return "", false
	}
	name, f.queued = f.queued[0], f.queued[1:]
	return name, true
}

// workUntil returns how many other keys are reconciled before wanted.
func (f *fixture) workUntil(wanted string) (before int) {
	for name, ok := f.next(); ok; name, ok = f.next() {
		switch f.Take(name) {
		case Flood:
			continue
		case Change:
			f.Started()
		case Fed:
		}
		if f.reconciled = append(f.reconciled, name); name == wanted {
			break
		}
		before++
	}
	return before
}

func gain(t *testing.T, flood bool, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{}
		f.Backlog = New(fifo{f})
		for i := 0; flood && i < gained; i++ {
			f.enqueue(strconv.Itoa(i))
		}
		for i := range gained {
			f.Add(types.NamespacedName{Name: strconv.Itoa(i)}, i == 500)
		}
		test(t, f)
		f.workUntil("")
		for i := range gained {
			if !slices.Contains(f.reconciled, strconv.Itoa(i)) {
				t.Fatalf("key %d was never reconciled", i)
			}
		}
		time.Sleep(lostAfter)
	})
}

func TestChangeGoesFirst(t *testing.T) {
	for _, flood := range []bool{false, true} {
		gain(t, flood, func(t *testing.T, f *fixture) {
			for _, changed := range []string{"kept", "7"} {
				if f.enqueue(changed); f.workUntil(changed) > 20*workers {
					t.Errorf("with a flood (%v), %s waited behind %d keys", flood, changed, len(f.reconciled))
				}
			}
			if f.workUntil(""); len(f.reconciled) > gained+2*workers {
				t.Errorf("%d reconciles for %d keys", len(f.reconciled), gained+1)
			}
		})
	}
}

func TestUrgentKeyGoesFirst(t *testing.T) {
	gain(t, false, func(t *testing.T, f *fixture) {
		if before := f.workUntil("500"); before > workers {
			t.Errorf("it waited behind %d keys", before)
		}
	})
}

func TestGatherPutsOffAllButUrgentKeys(t *testing.T) {
	gain(t, false, func(t *testing.T, f *fixture) {
		f.workUntil("")
		err := f.Gather(func() error {
			f.Add(types.NamespacedName{Name: "idle"}, false)
			f.Add(types.NamespacedName{Name: "busy"}, true)
			if !slices.Equal(f.queued, []string{"busy"}) {
				t.Errorf("the queue has %v during the walk", f.queued)
			}
			return io.EOF
		})
		if !errors.Is(err, io.EOF) || !slices.Equal(f.queued, []string{"busy", "idle"}) {
			t.Errorf("Gather() = %v, and the queue has %v", err, f.queued)
		}
	})
}

func TestBacklogTakesTurnsWithALongQueue(t *testing.T) {
	gain(t, false, func(t *testing.T, f *fixture) {
		const rounds, busy = 5, 100
		for range rounds {
			for i := range busy {
				f.enqueue("busy-" + strconv.Itoa(i))
			}
			f.workUntil("busy-99")
		}
		if fed := len(f.reconciled) - rounds*busy; fed < rounds*busy/4 || fed > rounds*busy {
			t.Errorf("%d gained keys were reconciled beside %d others", fed, rounds*busy)
		}
	})
}

func TestKeysThatAnotherWrapperDropsKeepNoPlace(t *testing.T) {
	gain(t, false, func(_ *testing.T, f *fixture) {
		for name, ok := f.next(); ok; name, ok = f.next() {
			f.reconciled = append(f.reconciled, name)
		}
		time.Sleep(lostAfter)
		synctest.Wait()
	})
}
