// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package readers

import (
	"fmt"
	"runtime"
	"strings"
)

// Sight is how much a List is to return.
type Sight int

// The sights. The last two are those of walks, which look for the replica's own keys.
const (
	// Everything is what a whole cache has.
	Everything Sight = iota
	// Cached is the share and what is borrowed.
	Cached
	// Share leaves out what is borrowed, so that the replicas' answers add up.
	Share
)

const thisPackage = "github.com/knshard/knshard/internal/cache/readers."

// walkers are how the names of the functions begin under which a List is a walk.
var walkers = []struct {
	prefix string
	sight  Sight
}{
	{thisPackage + "(*Handler).", Cached},
	{"k8s.io/client-go/tools/cache.(*processorListener).", Cached},
	{"knative.dev/pkg/controller.(*Impl).FilteredGlobalResync", Cached},
	{thisPackage + "(*Registry).Promote", Share},
	{"go.opentelemetry.io/otel/sdk/metric.(*pipeline).produce", Share},
	{"github.com/prometheus/client_golang/prometheus.(*Registry).Gather", Share},
}

// stack yields the frames of the calling goroutine, innermost first.
func stack(yield func(runtime.Frame) bool) {
	var counters [128]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters[:])])
	for {
		frame, more := frames.Next()
		if !yield(frame) || !more {
			return
		}
	}
}

func sightOfStack() Sight {
	for frame := range stack {
		for _, w := range walkers {
			if strings.HasPrefix(frame.Function, w.prefix) {
				return w.sight
			}
		}
	}
	return Everything
}

// insideRun tells the goroutine that a run began on from those that it started.
func insideRun() bool {
	for frame := range stack {
		if frame.Function == thisPackage+"(*Registry).run" {
			return true
		}
	}
	return false
}

// plumbing are parts of the names of functions that pass a read on.
var plumbing = []string{
	"github.com/knshard/knshard/internal/", "github.com/knshard/knshard/ctrlshard/", "sigs.k8s.io/controller-runtime/",
	"k8s.io/client-go/", "net/http.", "/listers/", "/clientset/",
}

// Caller returns the frame that called a lister, a tracker or a client.
func Caller() (caller Frame) {
frames:
	for frame := range stack {
		caller = Frame(frame)
		for _, part := range plumbing {
			if strings.Contains(frame.Function, part) {
				continue frames
			}
		}
		break
	}
	return caller
}

// Frame is a place in the code.
type Frame runtime.Frame

func (f Frame) String() string {
	return fmt.Sprintf("%s (%s:%d)", f.Function, f.File, f.Line)
}
