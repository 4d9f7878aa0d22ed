// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease_test

import (
	"context"
	"errors"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/table"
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

// call blocks the process until op's reply or the timeout.
func call[T any](l *link, r request, op func() (T, error)) (T, error) {
	p, w := l.p, l.p.w
	if l.requests == nil {
		l.requests = map[request]int{}
	}
	l.requests[r]++
	var f fate
	if w.down {
		f = fate{lost: true, failed: true}
	} else if l.fault != nil {
		f = l.fault(r)
	}
	hop := func() time.Duration { return w.between(time.Millisecond, 5*time.Millisecond) }

	var result T
	err, wake := errNetwork, p.waker()
	arrive := func() {
		value, opErr := op()
		if !f.lostReply && !f.failed {
			p.after(f.back+hop(), func() { result, err = value, opErr; wake() })
		}
	}
	switch {
	case f.parked != nil:
		f.parked(arrive)
	case !f.lost:
		w.after(f.there+hop(), arrive)
	}
	if f.failed {
		p.after(hop(), wake)
	} else if l.fault != nil {
		p.after(p.real(timing.RenewDeadline), wake)
	}
	p.block()
	return result, err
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
	l.p.after(l.watchFrom-w.now, func() { l.p.replica.Observe(lease, deleted) })
}

func (l *link) Get(ctx context.Context, name string, opts metav1.GetOptions) (*coordinationv1.Lease, error) {
	return call(l, request{verb: "get"}, func() (*coordinationv1.Lease, error) { return l.p.w.store.Get(ctx, name, opts) })
}

func (l *link) List(ctx context.Context, opts metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	list, err := call(l, request{verb: "list"}, func() (*coordinationv1.LeaseList, error) { return l.p.w.store.List(ctx, opts) })
	if err == nil && slices.ContainsFunc(list.Items, func(item coordinationv1.Lease) bool { return item.Name == component.TableName() }) {
		l.sawTable = true
	}
	return list, err
}

func (l *link) Create(ctx context.Context, lease *coordinationv1.Lease, opts metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return call(l, request{"create", lease.Labels[table.RoleLabel]}, func() (*coordinationv1.Lease, error) { return l.p.w.store.Create(ctx, lease, opts) })
}

func (l *link) Update(ctx context.Context, lease *coordinationv1.Lease, opts metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	r := request{"update", lease.Labels[table.RoleLabel]}
	if r.role == table.RoleBucket && table.Holder(lease) == "" {
		r.role = "fence"
	}
	return call(l, r, func() (*coordinationv1.Lease, error) { return l.p.w.store.Update(ctx, lease, opts) })
}

func (l *link) Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error {
	_, err := call(l, request{verb: "delete"}, func() (struct{}, error) { return struct{}{}, l.p.w.store.Delete(ctx, name, opts) })
	return err
}
