// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"
)

// Must stops the process if err is set. It is for faults in the set-up, where
// knative's signatures leave no way to return an error.
func Must(ctx context.Context, err error) {
	must(logging.FromContext(ctx), err)
}

// Must is the function of that name, with the Process's logger.
func (p *Process) Must(err error) {
	must(p.zap.Load(), err)
}

func must(log *zap.SugaredLogger, err error) {
	if err != nil {
		log.Fatal("Cannot run sharded: ", err) //nolint:forbidigo // this is the one place
	}
}
