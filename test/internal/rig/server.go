// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// This file is about what the API server itself records.

// The administrator's requests are the rig's own.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: Metadata, userGroups: ["system:serviceaccounts"]}
`

func (c *Cluster) auditLog() string {
	return filepath.Join(c.dir, "audit.log")
}

func (c *Cluster) audit(server *envtest.APIServer) {
	policy := filepath.Join(c.dir, "audit.yaml")
	Check(c.T, os.WriteFile(policy, []byte(auditPolicy), 0o600))
	server.Configure().Set("audit-policy-file", policy).Set("audit-log-path", c.auditLog()).Set("audit-log-maxsize", "0")
}

// Audited returns the size of the audit log, and of the longest event after an earlier size.
func (c *Cluster) Audited(since int) (size, longest int) {
	c.T.Helper()
	text, err := os.ReadFile(c.auditLog())
	Check(c.T, err)
	for line := range bytes.Lines(text[since:]) {
		longest = max(longest, len(line))
	}
	return len(text), longest
}

// Seats returns how many seats of priority and fairness the requests of ServiceAccounts have taken so far.
func (c *Cluster) Seats() (seats float64) {
	c.T.Helper()
	text, err := c.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(c.T.Context())
	Check(c.T, err)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	Check(c.T, err)
	for _, m := range families["apiserver_flowcontrol_work_estimated_seats"].GetMetric() {
		for _, label := range m.GetLabel() {
			if label.GetName() == "flow_schema" && label.GetValue() == "service-accounts" {
				seats += m.GetHistogram().GetSampleSum()
			}
		}
	}
	return seats
}

// CollectServerGarbage returns when the API server has done so.
func (c *Cluster) CollectServerGarbage() {
	c.T.Helper()
	Check(c.T, c.Kube.Discovery().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Do(c.T.Context()).Error())
}
