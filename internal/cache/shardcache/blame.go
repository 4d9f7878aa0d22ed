// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
)

// This file decides whether a request failed because of its selector.
//
// A refusal can look like anything: a status, a reset stream, a hang. So can a
// server in trouble, which must not be sent a full list for that. After each
// failure a cheap control request is therefore made with no selector, and the
// selector is blamed only if that works.

// verb is a kind of request. A proxy may refuse only one.
type verb int

const (
	listing verb = iota
	watching
	verbs
)

const (
	// maxStrikes is how many failures in a row, each with a control that worked,
	// condemn a selector when the errors do not say so themselves.
	maxStrikes = 3
	// controlWatch is the shortest watch that can be asked for.
	controlWatch = time.Second
)

// plainRefusal reports whether one such error is enough.
func plainRefusal(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return slices.Contains([]int32{
			http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong,
			http.StatusUnprocessableEntity, http.StatusRequestHeaderFieldsTooLarge,
		}, status.ErrStatus.Code)
	}
	// client-go reports these only after ten retries.
	lost, ok := errors.AsType[*url.Error](err)
	return ok && (utilnet.IsProbableEOF(lost) || utilnet.IsConnectionReset(lost)) || errors.Is(err, errConnectionLost)
}

// blame is told of a failed request. If the selector was the cause it lowers
// the limits and returns true, and the request is worth making again at once.
func (s *source) blame(ctx context.Context, v verb, sent scope, err error) bool {
	if !sent.selects() || ctx.Err() != nil || expired(err) || errors.Is(err, errRewound) || apierrors.IsTooManyRequests(err) {
		return false
	}
	if s.control(ctx, v) != nil {
		s.acquit(v)
		return false
	}
	// The strikes stand, so that each smaller selector needs only one.
	if s.strikes[v].Add(1) < maxStrikes && !plainRefusal(err) {
		return false
	}
	s.limits.refused(sent, err)
	return true
}

// acquit is for a request that has worked.
func (s *source) acquit(v verb) {
	s.strikes[v].Store(0)
}

// control makes a request with no selector, for next to no data.
func (s *source) control(ctx context.Context, v verb) error {
	ctx, cancel := context.WithTimeout(ctx, watchPatience)
	defer cancel()
	version, err := s.version(ctx, "")
	if err != nil || v == listing {
		return err
	}
	asked := time.Now()
	w, err := s.watch(ctx, Request{Options: metav1.ListOptions{ResourceVersion: version}}, controlWatch, true)
	if err != nil {
		return err
	}
	defer w.Stop()
	select {
	case event, open := <-w.ResultChan():
		if open && event.Type != watch.Error || !open && onTime(time.Since(asked), controlWatch) {
			return ctx.Err()
		}
		return io.ErrUnexpectedEOF
	case <-ctx.Done():
		return ctx.Err()
	}
}
