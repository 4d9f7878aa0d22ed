// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// history is a server that remembers every version, and honours selectors. It
// answers a list, or sends an event, only when it is told to. Use it in a bubble.
type history struct {
	mu sync.Mutex
	// states has the objects at each version, by key, and changes the event that led there.
	states  []map[string]corev1.ConfigMap
	changes []watch.Event
	asked   []*question
	watches []*follower
	// prompt has lists answered and events sent at once.
	prompt bool
	// down fails every list.
	down error
	// lists and opened count the requests.
	lists, opened int
	pageSize      int
}

type question struct {
	ctx    context.Context
	answer chan error
}

type follower struct {
	*watch.RaceFreeFakeWatcher
	request Request
	cursor  int
}

func newHistory() *history {
	return &history{states: []map[string]corev1.ConfigMap{{}, {}}, changes: make([]watch.Event, 2), pageSize: 2}
}

func (h *history) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

func (h *history) now() (version int) {
	h.locked(func() { version = len(h.states) - 1 })
	return version
}

func (h *history) since(version int) (states []map[string]corev1.ConfigMap) {
	h.locked(func() { states = h.states[version:] })
	return states
}

// put creates or changes an object. A new one gets its version for a UID.
func (h *history) put(key string, owners ...metav1.OwnerReference) {
	h.change(key, false, owners)
}

func (h *history) remove(key string) {
	h.change(key, true, nil)
}

func (h *history) change(key string, remove bool, owners []metav1.OwnerReference) {
	h.mu.Lock()
	defer h.mu.Unlock()
	version := len(h.states)
	state := maps.Clone(h.states[version-1])
	obj, exists := state[key]
	event := watch.Event{Type: watch.Modified, Object: &obj}
	if !exists {
		name := ParseKey(key)
		obj = object(name.Namespace, name.Name, version)
		obj.UID = uidOf(version)
		event.Type = watch.Added
	}
	obj.ResourceVersion = strconv.Itoa(version)
	switch {
	case remove && !exists:
		return
	case remove:
		event.Type = watch.Deleted
		delete(state, key)
	default:
		obj.OwnerReferences = owners
		state[key] = obj
	}
	h.states = append(h.states, state)
	h.changes = append(h.changes, event)
	h.deliverIfPrompt()
}

func (h *history) deliverIfPrompt() {
	for more := h.prompt; more; {
		more = h.step(false)
	}
}

func selects(r Request, obj *corev1.ConfigMap) bool {
	if r.ShardSelector != "" {
		if s, _ := hashrange.Parse(r.ShardSelector); !s.Ranges.Has(s.Key.Hash(obj)) {
			return false
		}
	}
	return (r.Namespace == "" || r.Namespace == obj.Namespace) &&
		fields.ParseSelectorOrDie(r.Options.FieldSelector).Matches(fields.Set{"metadata.namespace": obj.Namespace, "metadata.name": obj.Name})
}

// list reads the state when it is asked, however late it answers.
func (h *history) list(ctx context.Context, r Request) (runtime.Object, error) {
	q := &question{ctx, make(chan error, 1)}
	version, after := h.now(), ""
	_, _ = fmt.Sscan(r.Options.ResourceVersion+r.Options.Continue, &version, &after)
	h.locked(func() {
		if h.lists++; h.prompt || h.down != nil {
			q.answer <- h.down
		} else {
			h.asked = append(h.asked, q)
		}
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-q.answer:
		if err != nil {
			return nil, err
		}
	}
	state := h.since(version)[0]
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}}
	for _, key := range slices.Sorted(maps.Keys(state)) {
		if obj := state[key]; key > after && selects(r, &obj) {
			if list.Items = append(list.Items, obj); len(list.Items) == h.pageSize {
				list.Continue = fmt.Sprint(version, " ", key)
				break
			}
		}
	}
	return list, nil
}

// answer ends one of the lists that wait, and reports whether there was one.
func (h *history) answer(pick func(n int) int, err error) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.asked = slices.DeleteFunc(h.asked, func(q *question) bool { return q.ctx.Err() != nil })
	if len(h.asked) == 0 {
		return false
	}
	i := pick(len(h.asked))
	h.asked[i].answer <- err
	h.asked = slices.Delete(h.asked, i, i+1)
	return true
}

func (h *history) watch(ctx context.Context, r Request) (watch.Interface, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := &follower{RaceFreeFakeWatcher: watch.NewRaceFreeFake(), request: r}
	f.cursor, _ = strconv.Atoi(r.Options.ResourceVersion)
	h.watches = append(h.watches, f)
	h.opened++
	timeout := time.AfterFunc(time.Duration(*r.Options.TimeoutSeconds)*time.Second, f.Stop)
	context.AfterFunc(ctx, func() { timeout.Stop() })
	h.deliverIfPrompt()
	return f, nil
}

// send takes each watch one version on, and reports whether any had one to go.
func (h *history) send(bookmarks bool) (sent bool) {
	h.locked(func() { sent = h.step(bookmarks) })
	return sent
}

func (h *history) step(bookmarks bool) (sent bool) {
	h.watches = slices.DeleteFunc(h.watches, (*follower).IsStopped)
	for _, f := range h.watches {
		if f.cursor < len(h.states)-1 {
			f.cursor++
			sent = true
			if event := h.changes[f.cursor]; selects(f.request, event.Object.(*corev1.ConfigMap)) {
				f.Action(event.Type, event.Object.DeepCopyObject())
			}
		}
		if bookmarks {
			f.Action(watch.Bookmark, new(object("", "", f.cursor)))
		}
	}
	return sent
}

func (h *history) eachWatch(do func(*follower)) {
	h.locked(func() {
		for _, f := range h.watches {
			do(f)
		}
	})
}

// uidOf spreads UIDs over all hashes.
func uidOf(version int) types.UID {
	return types.UID(strconv.Itoa(version) + strings.Repeat("-uid", 3))
}
