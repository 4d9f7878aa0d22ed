// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

//go:build release

package main

import (
	"context"

	"github.com/knshard/knshard/reconciler/bucket"
)

// unreleased does nothing in a build against the released library.
func unreleased(ctx context.Context) (context.Context, []bucket.Option) {
	return ctx, nil
}
