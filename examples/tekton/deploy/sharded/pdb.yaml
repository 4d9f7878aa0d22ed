# The other pods need room for the share of any that is evicted, so only one may go at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tekton-pipelines-controller
  namespace: tekton-pipelines
  labels: {knshard.github.io/overlay: tekton}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: controller
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: default
      app.kubernetes.io/part-of: tekton-pipelines
