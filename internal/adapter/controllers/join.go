// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/system"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/replica"
)

func init() {
	adapter.RegisterService(prepare)
}

// prepare is the Service of lease mode.
func prepare(injected context.Context, p *adapter.Parts) (func(context.Context), error) {
	m := getLeaseMode(injected)
	if m == nil {
		return func(context.Context) {}, nil
	}
	if len(m.controllers) == 0 {
		return nil, errors.New("bucket.WithLeases is set, but no controller is wrapped: " + wrapRemedy)
	}
	election, err := sharedmain.GetLeaderElectionConfig(injected)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", leaderelection.ConfigMapName(), err)
	}
	program := replica.Program{
		Component: m.name,
		Timing: protocol.Timing{
			LeaseDuration: election.LeaseDuration, RenewDeadline: election.RenewDeadline, RetryPeriod: election.RetryPeriod,
			DrainLimit: m.drainLimit,
		},
		Pod:         system.PodName(),
		Controllers: m.controllers,
		Guards:      m.guards(election),
		Ordinals:    protocol.Ordinals{Pod: os.Getenv(adapter.OrdinalEnv), Setting: adapter.OrdinalEnv, Elected: int(election.Buckets)},
		Whole:       p.Coverage.Whole,

		NamespaceKeys: m.namespaceKeys,
	}
	if err := program.Timing.Validate(); err != nil {
		return nil, fmt.Errorf("in %s, %w", leaderelection.ConfigMapName(), err)
	}
	return func(ctx context.Context) {
		select {
		case <-m.working:
			p.Logger.Must(m.member.Run(ctx, p.Replica, program))
		case <-ctx.Done():
		}
	}, nil
}

// guards returns the names that stock election would use for the same
// controllers. knative keeps its function for them private.
func (m *leaseMode) guards(election *leaderelection.Config) []string {
	names := sets.New[string]()
	for _, queue := range m.controllers {
		prefix := m.component + "." + queue
		prefix = cmp.Or(election.LeaseNamesPrefixMapping[prefix], prefix)
		for i := range election.Buckets {
			name := strings.ToLower(fmt.Sprintf("%s.%02d-of-%02d", prefix, i, election.Buckets))
			// Stock cannot hold a Lease that the server would refuse.
			if len(validation.IsDNS1123Subdomain(name)) == 0 {
				names.Insert(name)
			}
		}
	}
	return sets.List(names)
}
