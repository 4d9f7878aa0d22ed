// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package exclusion divides traffic on a server that cannot filter by range.
//
// Every API server takes the field selector "metadata.namespace!=a,…" on a
// namespaced type. Under the namespace key a request can so exclude the
// namespaces that hash outside its ranges. [Names] has the namespaces that a
// process knows of, and each informer's [Chooser] picks those worth a place in
// a URL.
//
// # Invariants
//
// A [Selection] is made for one request, from that request's ranges, and never
// excludes a namespace inside them. Nothing else bears on correctness. A name
// that is unknown, forgotten, or deleted and created again costs only traffic,
// because a namespace that is not excluded is filtered in the client.
//
// For that reason a read never lists its own namespaces one by one: that would
// be right only if Names were complete, and objects can outlive their Namespace.
package exclusion
