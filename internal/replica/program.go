// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/knshard/knshard/internal/cache/memory"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/internal/pure/version"
	"github.com/knshard/knshard/internal/replica/metrics"
)

// Program is what a Member joins as. protocol.Config explains the fields.
type Program struct {
	Component table.Component
	Timing    protocol.Timing
	// Pod is the host's name if it is empty.
	Pod                 string
	Controllers, Guards []string
	Undivided           []string
	GuardLabels         map[string]string
	NamespaceKeys       []string
	Ordinals            protocol.Ordinals
	Whole               func() []string
}

// coordinatorConfig returns one whose client works until ctx is done. meter is nil with no memory limit.
func (p Program) coordinatorConfig(ctx context.Context, r *Replica, recorder *metrics.Recorder, meter *memory.Meter) coordinator.Config {
	host, _ := os.Hostname()
	pod := cmp.Or(p.Pod, host, "unknown")
	build := version.Get().Knshard
	cfg := coordinator.Config{
		Config: protocol.Config{
			Component:      p.Component,
			Namespace:      r.Namespace,
			Timing:         p.Timing,
			Pod:            pod,
			PodUID:         podUID(pod, r.Log),
			Controllers:    p.Controllers,
			Undivided:      p.Undivided,
			Whole:          p.Whole(),
			Guards:         p.Guards,
			GuardLabels:    p.GuardLabels,
			Ordinals:       p.Ordinals,
			OwnerKeyOption: r.Words.OwnerKey,
			Log:            r.Log,
			NewSuffix:      func() string { return rand.String(8) },
			Describe: func(report *table.Report) {
				report.Build = build
				report.Skew = table.MillisOf(r.Server.clock.Skew())
				report.Backlog = r.Queues.Backlog()
			},
			Recorder: struct {
				*metrics.Recorder
				events
			}{recorder, newEvents(ctx, r, p.Component)},
		},
		Client: coordinator.NewClient(ctx, r.Server.Leases(r.Namespace), p.Timing.RenewDeadline),
		Census: func(done func(balance.Points)) { go func() { done(r.census(ctx)) }() },
	}
	if r.Key == hashrange.Namespace {
		cfg.NamespaceKeys = p.NamespaceKeys
	} else {
		cfg.Kinds = *r.Placement.kinds.Load()
	}
	if meter != nil {
		cfg.Capacity = meter.Capacity
	}
	return cfg
}

// podUID returns POD_UID, unless that is plainly the same for the next pod of this name.
func podUID(pod string, log *slog.Logger) types.UID {
	uid := strings.TrimSpace(os.Getenv("POD_UID"))
	if uid != "" && (uid == pod || len(validation.IsDNS1123Label(strings.ToLower(uid))) > 0) {
		log.Warn("Ignoring POD_UID, which is not a pod's UID: set it from the field metadata.uid. A restart will wait for one lease duration",
			"value", fmt.Sprintf("%.80s", uid))
		return ""
	}
	return types.UID(uid)
}
