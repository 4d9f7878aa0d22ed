# This needs an adapter that serves the metric. docs/scaling.md has the rule for one.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: sample
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sample}
  # One replica takes over from the other. The most is also what a slow API server can ask for.
  minReplicas: 2
  maxReplicas: 10
  metrics:
    # With an average of 1, the number of replicas is the metric's value.
    - type: External
      external:
        metric:
          name: kn_shard_replicas_wanted
          # This must match the pods of one controller in the namespace.
          selector:
            matchLabels: {container: controller}
        target: {type: AverageValue, averageValue: "1"}
  behavior:
    scaleDown:
      # Work that has moved counts in full only after two lease durations, so keep this well above that.
      stabilizationWindowSeconds: 300
