// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package sharding_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	_ "knative.dev/pkg/system/testing"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
)

func TestBadArgumentsAreRefused(t *testing.T) {
	ducks := func(group, resource string) func(context.Context) {
		return func(ctx context.Context) {
			sharding.WithShardedDucks(ctx, schema.GroupResource{Group: group, Resource: resource})
		}
	}
	for want, call := range map[string]func(context.Context){
		"WithReadThrough was given nil":    func(ctx context.Context) { sharding.WithReadThrough(ctx, nil) },
		"WithShareLists was given nil":     func(ctx context.Context) { sharding.WithShareLists(ctx, nil) },
		"WithFullCache was given nil":      func(ctx context.Context) { sharding.WithFullCache(ctx, nil) },
		"ByOwner: pass an empty object":    func(ctx context.Context) { bucket.WithLeases(ctx, "app", bucket.ByOwner()) },
		"name the resources":               func(ctx context.Context) { sharding.WithShardedDucks(ctx) },
		`"Deployment" in the group "apps"`: ducks("apps", "Deployment"),
		`in the group "apps/v1"`:           ducks("apps/v1", "deployments"),
		`"deployments.apps" in the group`:  ducks("", "deployments.apps"),
		"invalid shard selector": func(ctx context.Context) {
			sharding.WithShardSelector(ctx, "shardRange(object.metadata.owner, '0x0', '0x1')")
		},
		"needs the namespace key": func(ctx context.Context) {
			ctx = sharding.WithShardedDucks(ctx, corev1.Resource("services"))
			injection.Default.SetupInformers(bucket.WithLeases(ctx, "app", bucket.ByOwner(&corev1.Pod{})), &rest.Config{})
		},
		"a nil function": func(context.Context) {
			sharding.OnEviction(informers.NewSharedInformerFactory(fake.NewClientset(), 0).Core().V1().Pods().Informer(), nil)
		},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("it ended with %q", got)
				}
			}()
			call(logging.WithLogger(t.Context(), zap.New(zapcore.NewNopCore(), zap.WithFatalHook(zapcore.WriteThenPanic)).Sugar()))
		})
	}
}
