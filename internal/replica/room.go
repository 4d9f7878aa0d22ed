// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/knshard/knshard/internal/cache/memory"
)

// leastCapacity is about the largest object that the API server stores.
const leastCapacity = 1 << 20

// awaitRoom returns once the replica could hold a share, or ctx is done. Until then it
// does not join and is not ready, so a rollout stops here while the old pods work on.
func (m *Member) awaitRoom(ctx context.Context, r *Replica, p Program) *memory.Meter {
	limit := r.MemoryLimit
	if limit == nil {
		return nil
	}
	_, borrowed := r.Engine.Bytes()
	meter := memory.NewMeter(limit, borrowed)
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		_, borrowed := r.Engine.Bytes()
		capacity := meter.Capacity(borrowed)
		if capacity.Unlimited() {
			return true, nil
		}
		if left := capacity.ToRead - borrowed; left >= leastCapacity {
			r.Log.Info("Caching no more than fits in the memory limit; "+r.Words.NoMemoryLimit+" turns that off", "limit", limit.Bytes(), "capacity", left)
			return true, nil
		}
		err := fmt.Errorf("the memory limit of %d MiB leaves no room for a share beside what every replica holds: raise the limit, or keep fewer types whole", limit.Bytes()>>20)
		if m.noRoom.Swap(&err) == nil {
			r.Log.Error("This replica does not join and is not ready, because "+err.Error(), "whole", p.Whole(), "borrowed", r.Engine.Borrowed())
		}
		return false, nil
	})
	m.noRoom.Store(nil)
	return meter
}
