// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package readers

import (
	"context"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"unsafe"
)

// label identifies one call of labelled. It is only ever compared.
type label = unsafe.Pointer

// currentLabel returns the goroutine's, or nil. The standard library can set
// labels but not get them. The runtime promises to keep this function: see
// go.dev/issue/67401. A goroutine's id, or its stack, would cost many lookups.
//
//go:linkname currentLabel runtime/pprof.runtime_getProfLabel
func currentLabel() label

// setLabel is its counterpart. pprof.Do would go back to the labels of a context, which need not be the goroutine's.
//
//go:linkname setLabel runtime/pprof.runtime_setProfLabel
func setLabel(label)

// directory has the Reader for each label.
type directory struct {
	all sync.Map
	// recent spares most lookups the map, which would add a fifth to a lister's Get.
	recent [256]atomic.Pointer[Reader]
}

func (d *directory) slot(l label) *atomic.Pointer[Reader] {
	// The allocator aligns labels, so their lowest bits do not differ.
	return &d.recent[uint8(uintptr(l)>>3)]
}

func (d *directory) add(r *Reader) {
	d.all.Store(r.label, r)
	d.slot(r.label).Store(r)
}

// remove leaves the goroutines that still have r's label to heir, which may be nil.
func (d *directory) remove(r, heir *Reader) {
	if heir == nil {
		d.all.Delete(r.label)
	} else {
		d.all.Store(r.label, heir)
	}
	d.slot(r.label).CompareAndSwap(r, nil)
}

// labelled calls run under a label that no other call has.
func labelled(ctx context.Context, role Role, run func(context.Context, label)) {
	defer setLabel(currentLabel())
	ctx = pprof.WithLabels(ctx, pprof.Labels("knshard", role.String()))
	pprof.SetGoroutineLabels(ctx)
	run(ctx, currentLabel())
}
