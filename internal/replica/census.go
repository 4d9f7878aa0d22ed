// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/knshard/knshard/internal/cache/census"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/balance"
)

// censusTimeout bounds how long a cold start's keys wait for even shares.
const censusTimeout = 2 * time.Minute

// census counts the objects that the informers would cache if they held every range. If it fails there are no points.
func (r *Replica) census(ctx context.Context) balance.Points {
	ctx, cancel := context.WithTimeout(ctx, censusTimeout)
	defer cancel()
	client := metadata.NewForConfigOrDie(r.Server.OwnConfig())
	weights := map[uint64]int{}
	for _, i := range r.Informers.running() {
		s := i.Source
		resource := client.Resource(s.Resource).Namespace(s.namespace(shardcache.Request{}))
		err := census.Each(ctx, resource, s.LabelSelector, &r.Server.pages, func(obj metav1.Object) {
			for hash := range r.Placement.place(i.kind, obj).Hashes {
				weights[hash]++
			}
		})
		if err != nil {
			r.Log.Warn("Cannot count the objects; shares may be uneven at first, and estimates of what waits for memory too low", "error", err)
			return nil
		}
	}
	return balance.NewPoints(weights)
}
