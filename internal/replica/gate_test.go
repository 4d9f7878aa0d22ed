// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

// A parent that could still cancel the context would be holding on to it.
func TestLeadershipLetsGoOfItsParentAtTheEnd(t *testing.T) {
	stopping := errors.New("stopping")
	for name, tc := range map[string]struct {
		ended bool
		want  error
	}{
		"running": {false, stopping},
		"ended":   {true, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			parent, cancel := context.WithCancelCause(t.Context())
			ctx, lead := NewLeadership(parent, nil, nil)
			if tc.ended {
				lead.End(false)
			}
			cancel(stopping)
			synctest.Wait()
			if got := context.Cause(ctx); !errors.Is(got, tc.want) {
				t.Errorf("%s: the context ended with %v, want %v", name, got, tc.want)
			}
		})
	}
}
