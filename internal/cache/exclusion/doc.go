// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package exclusion divides traffic on a server that cannot filter by range.
//
// Every API server takes the field selector "metadata.namespace!=a,…" on a
// namespaced type. Under the namespace key a request can so exclude the
// namespaces that hash outside its ranges. [Names] has the namespaces that a
// process knows of, and each informer's [Chooser] picks those worth a place in
// a URL: for a watch the busiest, and for each page of a [Scan] the next ones.
//
// # Invariants
//
// A [Selection] is made for one request, from that request's ranges, and never
// excludes a namespace inside them. A namespace that it does not exclude is
// filtered in the client, so a poor choice costs only traffic.
//
// Every name that was noted stays among [Names.Hashes] for the rest of its
// generation. An informer relies on that to know that it has heard of every
// namespace with an object, and so to read a small gain by those names alone.
package exclusion
