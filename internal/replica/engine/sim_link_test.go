// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/table"
)

// link is the network between a process and the store.
type link struct {
	p *process
	// fault decides each request's fate. With none, all is well.
	fault func(request) fate
	// watchFrom is when the next watch event can arrive: they keep their order.
	watchFrom time.Duration
	sawTable  bool
	requests  map[request]int
}

type request struct {
	verb, role string
}

type fate struct {
	there, back time.Duration
	// lost requests never arrive; lostReply ones do, and the client times out.
	lost, lostReply bool
	// failed tells the client of an error at once, whatever becomes of the request.
	failed bool
	// parked, if set, is given the request's arrival to make happen when it likes.
	parked func(arrive func())
}

var errNetwork = errors.New("the request failed")

func partition(request) fate { return fate{lost: true} }

func failingLists(r request) fate { return fate{lost: r.verb == "list", failed: r.verb == "list"} }

// call has op run at the store, and done called with its reply or a timeout.
func call[T any](l *link, r request, op func() (T, error), done func(T, error)) {
	p, w := l.p, l.p.w
	if l.requests == nil {
		l.requests = map[request]int{}
	}
	l.requests[r]++
	var f fate
	if w.isDown() {
		f = fate{lost: true, failed: true}
	} else if l.fault != nil {
		f = l.fault(r)
	}
	hop := func() time.Duration { return w.between(time.Millisecond, 5*time.Millisecond) }

	answered := false
	answer := func(result T, err error) {
		if !answered {
			answered = true
			done(result, err)
		}
	}
	fail := func() { answer(*new(T), errNetwork) }
	arrive := func() {
		result, err := op()
		if !f.lostReply && !f.failed {
			p.after(f.back+hop(), func() { answer(result, err) })
		}
	}
	switch {
	case f.parked != nil:
		f.parked(arrive)
	case !f.lost:
		w.after(f.there+hop(), arrive)
	}
	switch {
	case f.failed && f.lost:
		p.after(f.there+hop(), fail)
	case f.failed:
		p.after(hop(), fail)
	case l.fault != nil:
		p.after(p.real(w.timing.RenewDeadline), fail)
	}
}

// park holds back the next request that matches, and lets all others through.
// The returned function runs the world until that request is made, and returns its arrival.
func (l *link) park(match request, failed bool) (await func() (arrive func())) {
	var arrival func()
	l.fault = func(r request) fate {
		if arrival != nil || r.verb != match.verb || match.role != "" && r.role != match.role {
			return fate{}
		}
		return fate{failed: failed, parked: func(arrive func()) { arrival = arrive }}
	}
	return func() func() {
		l.p.w.runUntil("the request is made", 3*L, func() bool { return arrival != nil })
		return arrival
	}
}

// cutOff stops both requests and the watch.
func (l *link) cutOff() {
	l.fault = partition
	l.stallWatch(L)
}

func (l *link) stallWatch(d time.Duration) {
	l.watchFrom = max(l.watchFrom, l.p.w.now+d)
}

func (l *link) watchEvent(lease *coordinationv1.Lease, deleted bool) {
	if lease.Labels[table.ComponentLabel] == "" {
		return
	}
	w := l.p.w
	l.stallWatch(w.between(time.Millisecond, 5*time.Millisecond))
	l.p.after(l.watchFrom-w.now, func() { l.p.coordinator.Observe(lease, deleted) })
}

type reply = func(*coordinationv1.Lease, error)

func (l *link) List(selector string, done func([]coordinationv1.Lease, error)) {
	call(l, request{verb: "list"}, func() ([]coordinationv1.Lease, error) {
		list, err := l.p.w.store.List(context.Background(), metav1.ListOptions{LabelSelector: selector})
		return list.Items, err
	}, func(leases []coordinationv1.Lease, err error) {
		done(leases, err)
		l.sawTable = l.sawTable || l.p.coordinator.Ready()
	})
}

func (l *link) Create(lease *coordinationv1.Lease, done reply) {
	call(l, request{"create", lease.Labels[table.RoleLabel]}, func() (*coordinationv1.Lease, error) {
		return l.p.w.store.Create(context.Background(), lease, metav1.CreateOptions{})
	}, done)
}

func (l *link) Update(lease *coordinationv1.Lease, done reply) {
	r := request{"update", lease.Labels[table.RoleLabel]}
	if r.role == table.RoleBucket && table.Holder(lease) == "" {
		r.role = "fence"
	}
	call(l, r, func() (*coordinationv1.Lease, error) {
		return l.p.w.store.Update(context.Background(), lease, metav1.UpdateOptions{})
	}, done)
}

func (l *link) Delete(lease *coordinationv1.Lease, done reply) {
	call(l, request{verb: "delete"}, func() (*coordinationv1.Lease, error) {
		return nil, l.p.w.store.Delete(context.Background(), lease.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion},
		})
	}, done)
}
