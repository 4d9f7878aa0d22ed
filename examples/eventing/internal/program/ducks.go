// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package program

import "k8s.io/apimachinery/pkg/runtime/schema"

// ducks are the resources that Eventing reads as duck types: sinks, channels and sources.
var ducks = []schema.GroupResource{
	{Resource: "services"},
	{Group: "eventing.knative.dev", Resource: "brokers"},
	{Group: "eventing.knative.dev", Resource: "eventtransforms"},
	{Group: "eventing.knative.dev", Resource: "requestreplies"},
	{Group: "flows.knative.dev", Resource: "parallels"},
	{Group: "flows.knative.dev", Resource: "sequences"},
	{Group: "messaging.knative.dev", Resource: "channels"},
	{Group: "messaging.knative.dev", Resource: "inmemorychannels"},
	{Group: "sinks.knative.dev", Resource: "integrationsinks"},
	{Group: "sinks.knative.dev", Resource: "jobsinks"},
	{Group: "sources.knative.dev", Resource: "apiserversources"},
	{Group: "sources.knative.dev", Resource: "containersources"},
	{Group: "sources.knative.dev", Resource: "integrationsources"},
	{Group: "sources.knative.dev", Resource: "pingsources"},
	{Group: "sources.knative.dev", Resource: "sinkbindings"},
}
