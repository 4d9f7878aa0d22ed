# An autoscaler that follows kn_shard_replicas_wanted.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tekton-pipelines
labels:
  - pairs: {knshard.github.io/overlay: tekton}
resources:
  - ../../../../config/autoscaler
patches:
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /metadata/name, value: tekton-pipelines-controller}
      - {op: replace, path: /spec/scaleTargetRef/name, value: tekton-pipelines-controller}
      - {op: replace, path: /spec/metrics/0/external/metric/selector/matchLabels/container, value: tekton-pipelines-controller}
