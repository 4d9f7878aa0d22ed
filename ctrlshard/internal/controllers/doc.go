// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package controllers divides a controller's keys among the replicas.
//
// The controller runs on every replica, with its own sources, handlers and queue. A request
// gets into that queue, and out of it, only if its key is admitted, and each reconcile
// needs the engine's ticket. To gain a range is like a stock failover for it: the handlers
// are told once more of the cached objects, and its keys are enqueued at a low priority.
//
// inspect.go has all that relies on more than controller-runtime's API.
package controllers
