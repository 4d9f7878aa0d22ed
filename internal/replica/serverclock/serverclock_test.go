// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package serverclock

import (
	"testing"
	"time"
)

func TestSkew(t *testing.T) {
	date := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct{ sent, received, want time.Duration }{
		"in step":              {900 * time.Millisecond, 950 * time.Millisecond, 0},
		"a reply that is held": {0, 10 * time.Second, 0},
		"a slow request":       {-10 * time.Second, 0, 0},
		"ahead":                {110 * time.Second, 120500 * time.Millisecond, 2 * time.Minute},
		"behind":               {-120 * time.Second, -119500 * time.Millisecond, -2 * time.Minute},
	} {
		if got := skew(date.Add(tc.sent), date.Add(tc.received), date); got != tc.want {
			t.Errorf("%s: the skew is %v, want %v", name, got, tc.want)
		}
	}
}
