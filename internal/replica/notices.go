// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/ownership"
)

// notices tells of reads outside the share, and of objects that will cause them.
type notices struct {
	Frontend
	// strict is the Settings'.
	strict bool
	// said has the topics of the messages that are logged only once.
	said sync.Map
}

func (n *notices) firstTime(topic string) bool {
	_, said := n.said.LoadOrStore(topic, true)
	return !said
}

// borrows is shardcache.Config's Borrows.
func (n *notices) borrows(resource string, scope readers.Scope, outside bool) {
	if outside {
		n.beStrict(resource, scope.String())
	}
	if scope.All && n.firstTime("whole "+resource) {
		n.Log.Info("A read across namespaces has made a type whole on this replica. If the share would do, name the type in "+n.Words.ShareLists,
			"resource", resource, "reader", readers.Caller().String())
	}
}

// unanswered is shardcache.Config's Unanswered.
func (n *notices) unanswered(resource, lookup string) (remedy string) {
	n.beStrict(resource, lookup)
	if n.firstTime("unanswered " + resource) {
		n.Log.Error("A lister was read outside this replica's share, where a Get fails and a List is empty unless every key is checked: "+n.Words.GateAll+
			". Further reads of this resource are only counted", "resource", resource, "lookup", lookup, "reader", readers.Caller().String())
	}
	return n.Words.GateAll
}

func (n *notices) beStrict(resource, what string) {
	if n.strict {
		n.Fatal(fmt.Errorf("%s is set, and %s read %s outside this replica's share (%s)", n.Words.Strict, readers.Caller(), resource, what))
	}
}

// checkOwner is shardcache.Config's Inspect under the UID key.
func (n *notices) checkOwner(resource string, obj metav1.Object, kinds ownership.Kinds) {
	owner, _, _ := ownership.Controller(obj)
	kind, _ := kinds.Find(owner)
	if kind.Divided && n.firstTime("owner of "+resource) {
		n.Log.Error("A sharded object is controlled by another, and the UID key sends them to different replicas. "+
			"The owner's reconciler will miss it in a List, and a Get of it makes the replica receive every event of its type. Use "+n.Words.OwnerKey+", which keeps children with their owners",
			"resource", resource, "namespace", obj.GetNamespace(), "name", obj.GetName(), "owner", owner.String())
	}
}
