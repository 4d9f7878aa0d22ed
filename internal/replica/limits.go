// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/knshard/knshard/internal/cache/memory"
)

// DrainLimit is how long a reconcile may go on after its key has begun to move.
// It leaves time for the handover within a pod's default grace period of 30 s.
const DrainLimit = 20 * time.Second

// leastMemoryLimit is less than any controller needs. A limit below it has lost its unit.
const leastMemoryLimit = 16 << 20

// Limits are what the options WithDrainLimit, WithMemoryLimit and WithoutMemoryLimit set, under any framework.
type Limits struct {
	Drain     time.Duration
	Memory    *int64
	Unlimited bool
}

// Validate is given the name of the package that has those options.
func (l Limits) Validate(pkg string) error {
	switch {
	case l.Drain <= 0:
		return fmt.Errorf("%s.WithDrainLimit: the limit (%v) must be positive", pkg, l.Drain)
	case l.Memory != nil && l.Unlimited:
		return fmt.Errorf("both %[1]s.WithMemoryLimit and %[1]s.WithoutMemoryLimit are set: remove one", pkg)
	case l.Memory != nil && *l.Memory < leastMemoryLimit:
		return fmt.Errorf("%s.WithMemoryLimit: no controller can run in %d bytes: for 512 MiB, pass 512 << 20", pkg, *l.Memory)
	}
	return nil
}

// FollowMemory returns Mode's MemoryLimit, which is kept current until ctx is done.
func (l Limits) FollowMemory(ctx context.Context) *memory.Limit {
	if l.Unlimited {
		return nil
	}
	return memory.Follow(ctx, ptr.Deref(l.Memory, 0))
}
