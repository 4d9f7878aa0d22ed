// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/knshard/knshard/ctrlshard"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// errand is a request type of the program's own.
type errand struct {
	widget types.NamespacedName
	what   string
}

func configureChannels(*ctrl.Options) []ctrlshard.Option {
	return []ctrlshard.Option{
		ctrlshard.ForRequests("errands", &samplev1.Widget{}, func(e errand) types.NamespacedName { return e.widget }),
	}
}

// addChannels adds two controllers with a channel each, which a request to /kick feeds on one replica.
// "kicked" has no other cause to reconcile, and "errands" has the type errand.
func addChannels(o *operator) error {
	kicks := make(chan event.GenericEvent)
	errands := make(chan event.TypedGenericEvent[errand])
	http.HandleFunc("/kick", func(_ http.ResponseWriter, req *http.Request) {
		for _, key := range req.URL.Query()["key"] {
			name := parseKey(key)
			kicks <- event.GenericEvent{Object: &samplev1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}}
			errands <- event.TypedGenericEvent[errand]{Object: errand{name, "kick"}}
		}
	})
	never := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	err := ctrl.NewControllerManagedBy(o).Named("kicked").For(&samplev1.Widget{}, builder.WithPredicates(never)).
		WatchesRawSource(source.Channel(kicks, &handler.EnqueueRequestForObject{})).Complete(o.recorder("kicked:", 0))
	if err != nil {
		return err
	}
	return builder.TypedControllerManagedBy[errand](o).Named("errands").
		WatchesRawSource(source.TypedChannel(errands, handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, e errand) []errand { return []errand{e} }))).
		Watches(&samplev1.Widget{}, handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []errand {
			return []errand{{client.ObjectKeyFromObject(obj), "event"}}
		})).
		Complete(reconcile.TypedFunc[errand](func(ctx context.Context, e errand) (ctrl.Result, error) {
			o.record(ctx, e.what+":"+e.widget.String())()
			return ctrl.Result{}, nil
		}))
}
