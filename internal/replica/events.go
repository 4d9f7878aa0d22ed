// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/table"
)

// events sends a coordinator's Events to the API server, in the background.
type events struct {
	recorder  record.EventRecorder
	namespace string
}

// newEvents sends them until ctx is done.
func newEvents(ctx context.Context, r *Replica, component table.Component) events {
	// By default all of a pod's Events share one allowance, which handovers could use up.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(e *corev1.Event) string { return e.InvolvedObject.Name + "/" + e.Reason },
	}))
	broadcaster.StartRecordingToSink(optionalSink{
		EventSink: &coreclient.EventSinkImpl{Interface: coreclient.NewForConfigOrDie(r.Server.OwnConfig()).Events(r.Namespace)},
		refused: sync.OnceFunc(func() {
			r.Log.Info("Recording no Kubernetes Events, since the role may not create them", "namespace", r.Namespace)
		}),
	})
	return events{broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: string(component)}), r.Namespace}
}

// Event implements a part of protocol.Recorder.
func (s events) Event(e protocol.Event) {
	kind := corev1.EventTypeNormal
	if e.Warning {
		kind = corev1.EventTypeWarning
	}
	s.recorder.Event(&corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: s.namespace, Name: e.Pod, UID: e.PodUID}, kind, e.Reason, e.Message)
}

// optionalSink drops the Events that the role does not allow. client-go would log an error for each.
type optionalSink struct {
	record.EventSink
	refused func()
}

func (s optionalSink) Create(e *corev1.Event) (*corev1.Event, error) {
	created, err := s.EventSink.Create(e)
	if apierrors.IsForbidden(err) {
		s.refused()
		return e, nil
	}
	return created, err
}

func (s optionalSink) Patch(e *corev1.Event, patch []byte) (*corev1.Event, error) {
	patched, err := s.EventSink.Patch(e, patch)
	if apierrors.IsForbidden(err) {
		return e, nil
	}
	return patched, err
}
