apiVersion: v1
kind: ConfigMap
metadata:
  name: config-leader-election
data:
  # A crashed replica's keys wait for one lease duration. knative's default is 60s.
  lease-duration: 15s
  renew-deadline: 10s
  retry-period: 2s
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-observability
data:
  metrics-protocol: prometheus
