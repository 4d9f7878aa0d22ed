// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
	"knative.dev/pkg/logging"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

func TestCoreLinesReachTheLatestZapLogger(t *testing.T) {
	all := []string{
		"debug app.shard logger_test.go map[]",
		"info app.shard logger_test.go map[rows:2]",
		"warn app.shard logger_test.go map[bucket:b took:1s]",
		"error app.shard logger_test.go map[error:refused]",
	}
	for i, level := range []zapcore.Level{zap.DebugLevel, zap.InfoLevel, zap.WarnLevel, zap.ErrorLevel} {
		ctx, err := WithMode(logging.WithLogger(t.Context(), zap.NewNop().Sugar()), &Mode{Mode: replica.Mode{Key: hashrange.Namespace}})
		if err != nil {
			t.Fatal(err)
		}
		parts := newParts(ctx, nil)
		log := parts.Replica.Log
		core, lines := observer.New(level)
		parts.Logger.Use(logging.WithLogger(ctx, zap.New(core, zap.AddCaller()).Named("app").Sugar()))

		log.Debug("message")
		log.Info("message", "rows", 2)
		log.With("bucket", "b").Warn("message", "took", time.Second)
		log.Error("message", "error", errors.New("refused"))

		var got []string
		for _, line := range lines.All() {
			got = append(got, fmt.Sprintf("%s %s %s %v", line.Level, line.LoggerName, filepath.Base(line.Caller.File), line.ContextMap()))
		}
		if diff := cmp.Diff(all[i:], got); diff != "" {
			t.Errorf("at the level %s, the log has (-want +got):\n%s", level, diff)
		}
	}
}
