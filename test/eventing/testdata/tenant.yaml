# One tenant's objects in one phase. The fields are those of the type tenant.
apiVersion: v1
kind: ConfigMap
metadata: {name: channel-template, namespace: {{.Name}}}
data:
  channel-template-spec: "{apiVersion: messaging.knative.dev/v1, kind: InMemoryChannel}"
---
apiVersion: v1
kind: Service
metadata: {name: sink, namespace: {{.Name}}}
spec:
  clusterIP: None
  ports: [{port: 80}]
---
apiVersion: sources.knative.dev/v1
kind: SinkBinding
metadata: {name: jobs, namespace: {{.Name}}}
spec:
  subject:
    apiVersion: batch/v1
    kind: Job
    selector:
      matchLabels: {phase: "{{.Phase}}"}
  sink:
    ref: {apiVersion: v1, kind: Service, name: sink}
    uri: /phase-{{.Phase}}
---
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata: {name: shared, namespace: {{.Name}}}
spec:
  config: {apiVersion: v1, kind: ConfigMap, name: channel-template, namespace: {{.ConfigIn}}}
  delivery:
    deadLetterSink: {uri: "{{.DeadLetters}}"}
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata: {name: ping, namespace: {{.Name}}}
spec:
  schedule: "0 0 * * *"
  sink:
    {{- if .HasEventType}}
    ref: {apiVersion: v1, kind: Service, name: sink, namespace: {{.Name}}}
    {{- else}}
    uri: http://sink.example.com
    {{- end}}
{{- if .HasIntegrationSink}}
---
apiVersion: sinks.knative.dev/v1alpha1
kind: IntegrationSink
metadata: {name: log, namespace: {{.Name}}}
spec:
  log: {level: info}
{{- end}}
---
apiVersion: messaging.knative.dev/v1
kind: Channel
metadata: {name: shared, namespace: {{.Name}}}
---
apiVersion: messaging.knative.dev/v1
kind: Subscription
metadata: {name: linked, namespace: {{.Name}}}
spec:
  channel: {apiVersion: messaging.knative.dev/v1, kind: Channel, name: shared, namespace: {{.LinkTo}}}
  subscriber: {uri: "{{.Sink}}"}
{{- range .Triggers}}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata: {name: {{.Name}}, namespace: {{$.Name}}}
spec:
  brokerRef: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: {{.Broker.Name}}, namespace: {{.Broker.Namespace}}}
  subscriber:
    ref: {apiVersion: v1, kind: Service, name: sink}
{{- end}}
{{- if .HasLateBroker}}
---
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata: {name: {{.LateBroker.Name}}, namespace: {{.LateBroker.Namespace}}}
spec:
  delivery:
    deadLetterSink: {uri: "{{.DeadLetters}}"}
{{- end}}
