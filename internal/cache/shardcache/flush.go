// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import "context"

// Flush is yet to be built, and nothing calls it.
func (*Informer) Flush(context.Context, func()) {}
