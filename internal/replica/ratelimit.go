// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/knshard/knshard/internal/replica/engine"
)

// rateLimit is that of a client. Workers are mostly idle until it is reached, so their time alone gives no warning of it.
type rateLimit struct {
	// name tells it from the others of the process.
	name string
	// qps is not positive if there is no limit.
	qps float32
	// perResource is set if each resource has a limit of its own, as under controller-runtime.
	perResource bool
}

func sharedLimit(limiter flowcontrol.RateLimiter) rateLimit {
	if limiter == nil {
		return rateLimit{}
	}
	return rateLimit{name: fmt.Sprintf("%p", limiter), qps: limiter.QPS()}
}

// limitOf is for a client that is yet to be made.
func limitOf(cfg *rest.Config) rateLimit {
	if cfg.RateLimiter != nil {
		return sharedLimit(cfg.RateLimiter)
	}
	return rateLimit{name: rand.String(8), qps: cmp.Or(cfg.QPS, rest.DefaultQPS), perResource: true}
}

// charge accounts for one request.
func (l rateLimit) charge(e *engine.Engine, resource schema.GroupResource) {
	if l.qps <= 0 {
		return
	}
	name := l.name
	if l.perResource {
		name += resource.String()
	}
	e.Occupy(name, time.Duration(float32(time.Second)/l.qps))
}
