// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package caches puts sharded informers into controller-runtime's own cache, so that
// its options for namespaces, selectors and transforms keep their stock meaning.
//
// An event handler of a divided controller hears of what its replica watches. Nothing
// checks the keys of any other handler, so that one hears of every object, as under stock.
package caches
