// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ctrlshard

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/internal/replica"
)

// These are controller-runtime's defaults, which it keeps private.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// election returns what takes the place of the leader election that o describes, and the namespace of its Leases.
func election(cfg *rest.Config, o manager.Options, drainLimit time.Duration) (p replica.Program, namespace string, err error) {
	if o.LeaderElectionResourceLockInterface != nil {
		return p, "", errors.New("LeaderElectionResourceLockInterface is set, and sharded replicas could not keep stock ones out of that lock: " +
			"name its Lease in LeaderElectionID and LeaderElectionNamespace instead")
	}
	// Stock's lock applies stock's checks and defaults.
	lock, err := leaderelection.NewResourceLock(rest.CopyConfig(cfg), noRecorder{}, leaderelection.Options{
		LeaderElection: true, LeaderElectionResourceLock: o.LeaderElectionResourceLock,
		LeaderElectionID: o.LeaderElectionID, LeaderElectionNamespace: o.LeaderElectionNamespace,
	})
	if err != nil {
		return p, "", err
	}
	namespace = strings.TrimSuffix(lock.Describe(), "/"+o.LeaderElectionID)
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return p, "", fmt.Errorf("LeaderElectionNamespace %.80q cannot name a namespace: %s", namespace, problems[0])
	}
	if problems := validation.IsDNS1123Subdomain(o.LeaderElectionID); len(problems) > 0 {
		return p, "", fmt.Errorf("LeaderElectionID %.80q cannot name a Lease: %s", o.LeaderElectionID, problems[0])
	}
	p = replica.Program{
		Component: componentOf(o.LeaderElectionID), Pod: os.Getenv("POD_NAME"),
		Guards: []string{o.LeaderElectionID}, GuardLabels: o.LeaderElectionLabels,
		Timing: protocol.Timing{
			LeaseDuration: ptr.Deref(o.LeaseDuration, leaseDuration), RenewDeadline: ptr.Deref(o.RenewDeadline, renewDeadline),
			RetryPeriod: ptr.Deref(o.RetryPeriod, retryPeriod), DrainLimit: drainLimit,
		},
	}
	if err := p.Timing.Validate(); err != nil {
		return p, "", fmt.Errorf("among the options LeaseDuration, RenewDeadline and RetryPeriod, %w", err)
	}
	return p, namespace, nil
}

// componentOf shortens a name that is too long for a label.
func componentOf(id string) table.Component {
	if len(id) <= validation.LabelValueMaxLength {
		return table.Component(id)
	}
	digest := fmt.Sprintf("-%08x", uint32(hashrange.Hash(id)))
	return table.Component(strings.TrimRight(id[:validation.LabelValueMaxLength-len(digest)], ".") + digest)
}

// noRecorder is for a lock that is never taken.
type noRecorder struct {
	recorder.Provider
}

func (noRecorder) GetEventRecorderFor(string) record.EventRecorder {
	return nil
}
