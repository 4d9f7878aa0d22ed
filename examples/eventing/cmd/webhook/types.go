// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/eventing/pkg/apis/eventing"
	eventingv1 "knative.dev/eventing/pkg/apis/eventing/v1"
	eventingv1alpha1 "knative.dev/eventing/pkg/apis/eventing/v1alpha1"
	eventingv1beta1 "knative.dev/eventing/pkg/apis/eventing/v1beta1"
	eventingv1beta2 "knative.dev/eventing/pkg/apis/eventing/v1beta2"
	eventingv1beta3 "knative.dev/eventing/pkg/apis/eventing/v1beta3"
	flowsv1 "knative.dev/eventing/pkg/apis/flows/v1"
	messagingv1 "knative.dev/eventing/pkg/apis/messaging/v1"
	sinksv1alpha1 "knative.dev/eventing/pkg/apis/sinks/v1alpha1"
	"knative.dev/eventing/pkg/apis/sources"
	sourcesv1 "knative.dev/eventing/pkg/apis/sources/v1"
	sourcesv1alpha1 "knative.dev/eventing/pkg/apis/sources/v1alpha1"
	sourcesv1beta2 "knative.dev/eventing/pkg/apis/sources/v1beta2"
	"knative.dev/pkg/webhook/resourcesemantics"
	"knative.dev/pkg/webhook/resourcesemantics/conversion"
)

// admitted are the types that are defaulted and validated.
var admitted = byKind(map[schema.GroupVersion][]resourcesemantics.GenericCRD{
	eventingv1.SchemeGroupVersion:       {&eventingv1.Broker{}, &eventingv1.Trigger{}},
	eventingv1alpha1.SchemeGroupVersion: {&eventingv1alpha1.EventPolicy{}, &eventingv1alpha1.EventTransform{}, &eventingv1alpha1.RequestReply{}},
	eventingv1beta1.SchemeGroupVersion:  {&eventingv1beta1.EventType{}},
	eventingv1beta2.SchemeGroupVersion:  {&eventingv1beta2.EventType{}},
	flowsv1.SchemeGroupVersion:          {&flowsv1.Parallel{}, &flowsv1.Sequence{}},
	messagingv1.SchemeGroupVersion:      {&messagingv1.Channel{}, &messagingv1.Subscription{}},
	sinksv1alpha1.SchemeGroupVersion:    {&sinksv1alpha1.IntegrationSink{}, &sinksv1alpha1.JobSink{}},
	sourcesv1.SchemeGroupVersion:        {&sourcesv1.ApiServerSource{}, &sourcesv1.ContainerSource{}, &sourcesv1.PingSource{}, &sourcesv1.SinkBinding{}},
	sourcesv1alpha1.SchemeGroupVersion:  {&sourcesv1alpha1.IntegrationSource{}},
	sourcesv1beta2.SchemeGroupVersion:   {&sourcesv1beta2.PingSource{}},
})

// converted are the types that have several versions.
var converted = map[schema.GroupKind]conversion.GroupKindConversion{
	eventingv1beta2.Kind("EventType"): {
		DefinitionName: eventing.EventTypesResource.String(),
		HubVersion:     "v1beta1",
		Zygotes: map[string]conversion.ConvertibleObject{
			"v1beta1": &eventingv1beta1.EventType{}, "v1beta2": &eventingv1beta2.EventType{}, "v1beta3": &eventingv1beta3.EventType{},
		},
	},
	sourcesv1.Kind("PingSource"): {
		DefinitionName: sources.PingSourceResource.String(),
		HubVersion:     "v1beta2",
		Zygotes:        map[string]conversion.ConvertibleObject{"v1beta2": &sourcesv1beta2.PingSource{}, "v1": &sourcesv1.PingSource{}},
	},
}

// byKind takes each kind from the name of its Go type, as a scheme does.
func byKind(versions map[schema.GroupVersion][]resourcesemantics.GenericCRD) map[schema.GroupVersionKind]resourcesemantics.GenericCRD {
	kinds := map[schema.GroupVersionKind]resourcesemantics.GenericCRD{}
	for version, objs := range versions {
		for _, obj := range objs {
			kinds[version.WithKind(reflect.TypeOf(obj).Elem().Name())] = obj
		}
	}
	return kinds
}
