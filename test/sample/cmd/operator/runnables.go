// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1alpha1 "github.com/knshard/knshard/test/sample/apis/fleet/v1alpha1"
	"github.com/knshard/knshard/test/sample/journal"
)

// Each of these journals its keys after a prefix of its own.

var slowToStop = flag.Duration("slow-to-stop", 3*time.Second, "How long the leader's runnable goes on after its context has ended.")

// addLeader adds a runnable, a wait for Elected, and a controller that has no For.
func addLeader(o *operator) error {
	go func() {
		<-o.Elected()
		o.journal.Record(journal.Promoted, "elected")
	}()
	err := o.Add(manager.RunnableFunc(func(ctx context.Context) error {
		defer o.record(ctx, "leader")()
		<-ctx.Done()
		time.Sleep(*slowToStop)
		return ctx.Err()
	}))
	if err != nil {
		return err
	}
	itself := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(obj)}}
	})
	return ctrl.NewControllerManagedBy(o).Named("no-for").Watches(&corev1.Secret{}, itself).Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		if err := o.client.Get(ctx, req.NamespacedName, &corev1.Secret{}); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		return o.recorder("no-for:", 0)(ctx, req)
	}))
}

// addClusterScoped adds controllers of Namespaces and of Chassis. The Chassis "starter" starts one of ServiceAccounts.
func addClusterScoped(o *operator) error {
	if err := ctrl.NewControllerManagedBy(o).For(&corev1.Namespace{}).Complete(o.recorder("namespace:", 200*time.Millisecond)); err != nil {
		return err
	}
	start := sync.OnceValue(func() error {
		return ctrl.NewControllerManagedBy(o).For(&corev1.ServiceAccount{}).Complete(o.recorder("started:", 0))
	})
	return ctrl.NewControllerManagedBy(o).For(&fleetv1alpha1.Chassis{}).Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		if req.Name == "starter" {
			return ctrl.Result{}, start()
		}
		return o.recorder("chassis:", 200*time.Millisecond)(ctx, req)
	}))
}

// addLate adds a controller of LimitRanges, on every replica, once it is asked to.
func addLate(o *operator) error {
	http.HandleFunc("/late", func(w http.ResponseWriter, _ *http.Request) {
		if err := ctrl.NewControllerManagedBy(o).For(&corev1.LimitRange{}).Complete(o.recorder("late:", 0)); err != nil {
			fmt.Fprint(w, err)
		}
	})
	return nil
}

// addEverywhere adds a controller of ResourceQuotas that needs no election.
func addEverywhere(o *operator) error {
	return ctrl.NewControllerManagedBy(o).For(&corev1.ResourceQuota{}).WithOptions(controller.Options{NeedLeaderElection: new(false)}).
		Complete(reconcile.Func(func(_ context.Context, req ctrl.Request) (ctrl.Result, error) {
			o.journal.Record(journal.Promoted, "everywhere:"+req.String())
			return ctrl.Result{}, nil
		}))
}
