// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/internal/replica"
)

// OrdinalEnv has the name of a StatefulSet's pod, and makes stock knative elect by ordinal.
const OrdinalEnv = "STATEFUL_CONTROLLER_ORDINAL"

// withElectionPerSelector makes stock election choose a leader for each
// selector, where it would choose one for all and leave the other ranges
// unowned. sharedmain hands its elector the injected client, so renaming the
// Leases there keeps the component and map-lease-prefix in their names.
func withElectionPerSelector(ctx context.Context, r *replica.Replica) context.Context {
	if _, ok := os.LookupEnv(OrdinalEnv); ok {
		// StatefulSet election deals keys out by a hash of its own, so a replica
		// would skip most of those that only it caches. Nothing but this
		// variable decides whether sharedmain chooses it.
		_ = os.Unsetenv(OrdinalEnv)
		r.Log.Info("Replacing StatefulSet election with one Lease per shard selector; " + OrdinalEnv + " is now unset")
	}
	e := &election{namespace: r.Namespace, suffix: "." + r.Selector().Digest()}
	return context.WithValue(ctx, kubeclient.Key{}, kubernetes.Interface(electionClientset{kubeclient.Get(ctx), e}))
}

type election struct {
	namespace, suffix string

	// held has the last record written for each Lease that this process leads.
	held sync.Map
}

type electionClientset struct {
	kubernetes.Interface
	*election
}

func (c electionClientset) CoordinationV1() coordinationclient.CoordinationV1Interface {
	return electionGroup{c.Interface.CoordinationV1(), c.election}
}

type electionGroup struct {
	coordinationclient.CoordinationV1Interface
	*election
}

func (g electionGroup) Leases(namespace string) coordinationclient.LeaseInterface {
	leases := g.CoordinationV1Interface.Leases(namespace)
	if namespace != g.namespace {
		return leases
	}
	return electionLeases{leases, g.election}
}

type electionLeases struct {
	coordinationclient.LeaseInterface
	*election
}

var stockLeaseName = regexp.MustCompile(`\.\d{2,}-of-\d{2,}$`)

func (e *election) rename(name string) string {
	if stockLeaseName.MatchString(name) {
		return name + e.suffix
	}
	return name
}

func (l electionLeases) Get(ctx context.Context, name string, opts metav1.GetOptions) (*coordinationv1.Lease, error) {
	return l.LeaseInterface.Get(ctx, l.rename(name), opts)
}

func (l electionLeases) Create(ctx context.Context, lease *coordinationv1.Lease, opts metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return l.LeaseInterface.Create(ctx, l.outgoing(lease), opts)
}

func (l electionLeases) Update(ctx context.Context, lease *coordinationv1.Lease, opts metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return l.LeaseInterface.Update(ctx, l.outgoing(lease), opts)
}

// outgoing renames a Lease, and turns its release into a last, shorter hold:
// the elector releases without waiting for the reconciles that are running.
func (e *election) outgoing(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	lease.Name = e.rename(lease.Name)
	if !strings.HasSuffix(lease.Name, e.suffix) {
		return lease
	}
	if table.Holder(lease) != "" {
		e.held.Store(lease.Name, lease.Spec)
	} else if stored, ok := e.held.Load(lease.Name); ok {
		last := stored.(coordinationv1.LeaseSpec)
		lease.Spec.HolderIdentity = last.HolderIdentity
		lease.Spec.LeaseDurationSeconds = new(min(*last.LeaseDurationSeconds, int32(replica.DrainLimit/time.Second)))
	}
	return lease
}
