// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"bytes"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/table"
)

// toServerTime changes a Lease's times from its holder's clock to the API server's. The report may be nil.
func toServerTime(l *coordinationv1.Lease, report *table.Report) {
	skew := report.Ahead()
	// A bucket has none of these entries. Those of stock's Leases are stamped by the server, to the second.
	for _, entry := range l.ManagedFields {
		if entry.Time == nil || entry.FieldsV1 == nil || !bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:renewTime"`)) {
			continue
		}
		if off := timeOf(l.Spec.RenewTime).Sub(entry.Time.Time); off.Abs() > time.Second {
			skew = off
		}
	}
	for _, t := range []**metav1.MicroTime{&l.Spec.RenewTime, &l.Spec.AcquireTime} {
		if *t != nil {
			*t = new(metav1.NewMicroTime((*t).Add(-skew)))
		}
	}
}

func timeOf(t *metav1.MicroTime) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
