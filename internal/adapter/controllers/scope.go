// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/shardcache"
)

// warnsOfClusterScope watches for a key with no namespace. That is all that
// tells the scope of a controller which does not name its type.
type warnsOfClusterScope struct {
	keys
	warn func()
}

func (k warnsOfClusterScope) place(key types.NamespacedName) (placement, bool) {
	if key.Namespace == "" {
		k.warn()
	}
	return k.keys.place(key)
}

func warnOfClusterScope(p *adapter.Process, controller string) {
	namespaced := sets.New[string]()
	for _, i := range p.Informers() {
		if i.Source.Namespaced {
			namespaced.Insert(i.Name())
		}
	}
	if namespaced.Len() > 0 {
		p.Log().Warnw("A controller has cluster-scoped keys, and the replica that reconciles one holds only its share of the namespaced types. "+
			"For each of them that this controller reads, "+shardcache.Remedies+". Only a type that is whole delivers all of its events",
			"controller", controller, "resources", sets.List(namespaced))
	}
}
