// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"knative.dev/pkg/logging"
)

// Must stops the process if err is set. It is for faults in the set-up, where
// knative's signatures leave no way to return an error.
func Must(ctx context.Context, err error) {
	must(logging.FromContext(ctx), err)
}

func must(log *zap.SugaredLogger, err error) {
	if err != nil {
		log.Fatal("Cannot run sharded: ", err) //nolint:forbidigo // this is the one place
	}
}

// Logger has the zap logger that everything in one replica writes to.
type Logger struct {
	zap atomic.Pointer[zap.SugaredLogger]
}

// Use switches to ctx's logger. sharedmain makes its own only after injection.
func (l *Logger) Use(ctx context.Context) {
	l.zap.Store(logging.FromContext(ctx).Named("shard"))
}

// Must is the function of that name, with this logger.
func (l *Logger) Must(err error) {
	must(l.zap.Load(), err)
}

// handler is the slog.Handler of a Logger, and follows Use. zapr's would drop warnings unless info is enabled.
type handler struct {
	logger *Logger
	fields []zap.Field
}

// zapLevel relies on both packages having debug, info, warn and error in a row, with info at 0.
func zapLevel(level slog.Level) zapcore.Level {
	return min(zapcore.Level(level/slog.LevelWarn), zapcore.ErrorLevel)
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return h.logger.zap.Load().Level().Enabled(zapLevel(level))
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	// The caller is above this frame and the two of slog.
	log := h.logger.zap.Load().Desugar().WithOptions(zap.AddCallerSkip(3))
	log.Log(zapLevel(record.Level), record.Message, h.with(slices.Collect(record.Attrs)).fields...)
	return nil
}

func (h handler) with(attrs []slog.Attr) handler {
	h.fields = slices.Clip(h.fields)
	for _, a := range attrs {
		h.fields = append(h.fields, zap.Any(a.Key, a.Value.Resolve().Any()))
	}
	return h
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.with(attrs)
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.logger, append(slices.Clip(h.fields), zap.Namespace(name))}
}
