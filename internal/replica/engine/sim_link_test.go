// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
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

var (
	errNetwork = errors.New("the request failed")
	errQuota   = apierrors.NewForbidden(coordinationv1.Resource("leases"), "", errors.New("exceeded quota: few-leases"))
)

func partition(request) fate { return fate{lost: true} }

func failingLists(r request) fate { return fate{lost: r.verb == "list", failed: r.verb == "list"} }

// send has a request made at the store, and done called with its reply or a timeout.
func (l *link) send(sent protocol.Request, done func(protocol.Reply)) {
	p, w := l.p, l.p.w
	r := request{verb: string(sent.Verb)}
	switch {
	case sent.Verb == protocol.List || sent.Verb == protocol.Delete:
	case sent.Lease.Labels[table.RoleLabel] == table.RoleBucket && table.Holder(sent.Lease) == "":
		r.role = "fence"
	default:
		r.role = sent.Lease.Labels[table.RoleLabel]
	}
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
	answer := func(reply protocol.Reply) {
		if !answered {
			answered = true
			done(reply)
			l.sawTable = l.sawTable || p.coordinator.Ready()
		}
	}
	fail := func() { answer(protocol.Reply{Request: sent, Err: errNetwork}) }
	arrive := func() {
		reply := protocol.Reply{Request: sent, Err: errQuota}
		if sent.Verb != protocol.Create || w.quota == 0 || len(w.leases("")) < w.quota {
			reply = coordinator.Do(context.Background(), w.store, sent)
		}
		if !f.lostReply && !f.failed {
			p.after(f.back+hop(), func() { answer(reply) })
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
	if lease.Labels[table.ComponentLabel] == "" && l.p.coordinator.Selector() != "" {
		return
	}
	w := l.p.w
	l.stallWatch(w.between(time.Millisecond, 5*time.Millisecond))
	l.p.after(l.watchFrom-w.now, func() { l.p.coordinator.Observe(lease, deleted) })
}
