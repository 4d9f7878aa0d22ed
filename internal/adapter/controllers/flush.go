// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Flush is yet to be built, and nothing calls it.
func (*listener) Flush(context.Context, hashrange.Set, func()) {}
