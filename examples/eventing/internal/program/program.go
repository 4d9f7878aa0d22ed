// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package program has what the four programs share, which is all of the sharding
// but for the imports of filtered factories.
//
// Its settings are variables, since sharedmain parses the flags only after the
// context is made:
//
//	SHARDED=false            runs under stock leader election
//	SHARDED_DUCKS=false      leaves duck-typed informers whole, as they are with no option
//	PROBES=false             leaves port 8080 alone
//	WEBHOOK_GRACE_PERIOD=5s  is how long a webhook must be idle before it stops
package program

import (
	"context"
	"log"
	"os"
	"strconv"
	"time"

	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/webhook"

	_ "github.com/knshard/knshard/examples/eventing/sharded/informers/factory" // shards Eventing's types
	_ "github.com/knshard/knshard/injection/informers/factory"                 // shards Kubernetes' types
	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
)

// Main runs the controllers until ctx is done. The component must be the
// release's, so that a rollout from its stock program is safe.
func Main(ctx context.Context, component string, ctors ...injection.ControllerConstructor) {
	if !setting("PROBES", true, strconv.ParseBool) {
		ctx = sharedmain.WithHealthProbesDisabled(ctx)
	}
	if setting("SHARDED", true, strconv.ParseBool) {
		ctx = bucket.WithLeases(ctx, component)
		ctors = bucket.Controllers(ctors...)
		if setting("SHARDED_DUCKS", true, strconv.ParseBool) {
			ctx = sharding.WithShardedDucks(ctx, ducks...)
		}
	}
	sharedmain.MainWithContext(ctx, component, ctors...)
}

// WithWebhook configures the webhook server, whose certificate is in the named Secret.
func WithWebhook(ctx context.Context, secret string) context.Context {
	return webhook.WithOptions(ctx, webhook.Options{
		ServiceName: webhook.NameFromEnv(),
		Port:        webhook.PortFromEnv(8443),
		SecretName:  secret,
		// Zero stands for knative's default.
		GracePeriod: setting("WEBHOOK_GRACE_PERIOD", 0, time.ParseDuration),
	})
}

func setting[T any](name string, unset T, parse func(string) (T, error)) T {
	text := os.Getenv(name)
	if text == "" {
		return unset
	}
	value, err := parse(text)
	if err != nil {
		log.Fatalf("Correct or remove the variable %s: %v", name, err)
	}
	return value
}
