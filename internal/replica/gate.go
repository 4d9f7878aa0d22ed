// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Controller describes one to NewGate.
type Controller struct {
	// Primary is an empty object of the type that its keys stand for, or nil.
	Primary runtime.Object
	// Either of these runs on every replica for every key. A webhook's keys need stand for no object.
	Webhook, Observer bool
}

// Gate places one controller's keys, and runs its reconciles as readers.
type Gate struct {
	Keys
	// Everywhere is set if the controller runs on every replica for every key.
	Everywhere bool

	loans *readers.Table
	// primary are the informers of the type that its keys stand for, if that is known.
	primary []readers.Lender
}

// NewGate is for a controller whose informers have been made.
func (r *Replica) NewGate(c Controller) (*Gate, error) {
	keys, err := newKeys(r, c)
	if err != nil {
		return nil, err
	}
	g := &Gate{Keys: keys, Everywhere: c.Webhook || c.Observer, loans: r.Readers.NewTable()}
	for _, i := range r.Informers.of(c.Primary) {
		g.primary = append(g.primary, i.Lender())
	}
	return g, nil
}

// Run reconciles a key that may be, and returns the error for the work queue. lead is readers.Subject's.
// reconcile is settled unless it is to be tried again for its error.
func (g *Gate) Run(ctx context.Context, key Key, lead func(types.NamespacedName, uint64) bool, reconcile func(context.Context) (settled bool, err error)) (err error) {
	subject := readers.Subject{Key: key.Name, Place: hashrange.At(key.Hash), Primary: g.primary, Everywhere: g.Everywhere, Lead: lead}
	failure := g.loans.Reconcile(ctx, subject, func(ctx context.Context) (settled bool) {
		settled, err = reconcile(ctx)
		return settled
	})
	err = retried(err, failure)
	g.reconciled(key, err)
	return err
}

// retried has a reconcile tried again after a read that stock would not have failed, whatever it has made of that.
func retried(err, failure error) error {
	switch {
	case failure == nil:
		return err
	case err == nil || errors.Is(err, failure):
		return failure
	default:
		// Unwrapped, a permanent error or a late requeue would stand in the way of the retry.
		return fmt.Errorf("%w; the reconcile ended with: %s", failure, err.Error())
	}
}
