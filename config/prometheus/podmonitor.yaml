# The operator names the job <namespace>/<name>, and labels each target with its pod.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: sample
spec:
  selector:
    matchLabels: {app: sample}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
