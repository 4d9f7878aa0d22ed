// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// This file is about reads outside the replica's share.

// borrows is shardcache.Config's Borrows.
func (p *Process) borrows(resource string, scope readers.Scope, outside bool) {
	if outside {
		p.beStrict(resource, scope.String())
	}
	if scope.All && p.firstTime("whole "+resource) {
		p.Log().Info("A read across namespaces has made a type whole on this replica. If the share would do, name the type in sharding.WithShareLists",
			"resource", resource, "reader", readers.Caller().String())
	}
}

const unwrappedRemedy = "wrap every controller in bucket.Controllers, and add event handlers only in their constructors"

// unanswered is shardcache.Config's Unanswered.
func (p *Process) unanswered(resource, lookup string) (remedy string) {
	p.beStrict(resource, lookup)
	if p.firstTime("unanswered " + resource) {
		p.Log().Error("A lister was read outside this replica's share, where a Get fails and a List is empty unless every key is checked: "+unwrappedRemedy+
			". Further reads of this resource are only counted", "resource", resource, "lookup", lookup, "reader", readers.Caller().String())
	}
	return unwrappedRemedy
}

func (p *Process) beStrict(resource, what string) {
	if p.strict {
		p.Must(fmt.Errorf("sharding.WithStrictReads is set, and %s read %s outside this replica's share (%s)", readers.Caller(), resource, what))
	}
}

// mayReadThrough is shardcache.Config's ReadThrough. Where keys are not checked,
// all that keeps a controller from another shard's key is that it cannot get the key's object.
func (p *Process) mayReadThrough() bool {
	if p.Readers.Enabled() {
		return true
	}
	return p.Mode.Key == hashrange.Namespace && !strings.HasSuffix(readers.Caller().Function, ".(*reconcilerImpl).Reconcile")
}

// FollowKind has the informers of a kind deliver later changes in scope, for the calling reconcile.
func (p *Process) FollowKind(kind schema.GroupKind, scope readers.Scope) {
	for _, i := range p.Informers() {
		if i.Source.Resource.Group == kind.Group && i.Source.Kind == kind.Kind {
			i.Follow(scope)
		}
	}
}

// followRequest is FollowKind for what a client is about to read or write.
func (p *Process) followRequest(resource schema.GroupResource, scope readers.Scope) {
	for _, i := range p.Informers() {
		if i.Source.Resource.GroupResource() != resource || p.readThrough.Has(i.Source.Object) {
			continue
		}
		if i.Source.Namespaced && scope.Namespace == "" {
			i.Follow(readers.Scope{All: true})
		} else {
			i.Follow(scope)
		}
	}
}
