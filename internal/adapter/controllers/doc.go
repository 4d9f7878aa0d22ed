// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package controllers is the part of the adapter that wraps controllers, and
// that runs lease mode under sharedmain. It is a package of its own because it
// imports sharedmain and webhook, whose injectors a program must ask for.
//
// In lease mode stock election is off. Each wrapped reconciler subscribes to the
// engine, which alone promotes and demotes it, and each reconcile needs the
// engine's ticket. The replica sets out to join once every informer has synced
// and the controllers have started. sharedmain's context ends when it has left.
//
// In fixed mode stock election promotes and demotes, and a wrapper only checks keys.
//
// In both, a webhook's reconciler and one that observes run for every key, as under
// stock. There it is the answer of IsLeaderFor that has one owner.
package controllers
