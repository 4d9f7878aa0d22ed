// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// presence follows whether the server has the resource at all. One that it lacks
// has no objects, so no key need wait for it, and a lister answers as a stock one does.
type presence struct {
	sink     *sink
	progress *progress
	// wasServed is set once any request has been answered, and missingSince while all get NotFound.
	wasServed    bool
	missingSince time.Time
}

func (p *presence) served() {
	if !p.missingSince.IsZero() {
		p.sink.views.update(func(v *view) { v.dormant = false })
		p.progress.setServed(true)
	}
	p.wasServed = true
	p.missingSince = time.Time{}
}

// failed takes in the error of a list or a watch.
func (p *presence) failed(err error) {
	// A CRD's objects are deleted before it is. If some are left, it is the way to the server that is wrong.
	empty := p.sink.ledger.size() == 0
	if !apierrors.IsNotFound(err) || !empty && !p.sink.cfg.Optional {
		return
	}
	p.progress.setServed(false)
	if p.missingSince.IsZero() {
		p.missingSince = time.Now()
	}
	// A server that is starting can answer NotFound for a moment, which must not pass for an object's absence.
	if empty && (!p.wasServed || time.Since(p.missingSince) >= getPatience) {
		p.sink.views.update(func(v *view) { v.dormant = true })
	}
}
