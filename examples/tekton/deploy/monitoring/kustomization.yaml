# A PodMonitor and the alerts, for the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tekton-pipelines
labels:
  - pairs: {knshard.github.io/overlay: tekton}
resources:
  - ../../../../config/prometheus
patches:
  - target: {kind: PodMonitor}
    patch: |
      - {op: replace, path: /metadata/name, value: tekton-pipelines-controller}
      - {op: replace, path: /spec/selector/matchLabels/app, value: tekton-pipelines-controller}
