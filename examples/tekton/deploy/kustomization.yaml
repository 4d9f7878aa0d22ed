# Turns a Tekton Pipelines release into a sharded one. docs/tekton.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  # Put the manifests that you run today in this file.
  - release.yaml
  # Add this if you run the Prometheus Operator.
  # - monitoring
  # Once the first rollout has ended, add this too if an adapter serves Prometheus' metrics to the autoscaler.
  # - autoscaler

components:
  - sharded
  # Optional. Without it, a new pod reads every object once on most clusters.
  - list-namespaces
  # Add this if the controller is a StatefulSet with ordinal election.
  # - statefulset

patches:
  - target: {kind: Deployment|StatefulSet, name: tekton-pipelines-controller}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: tekton-pipelines-controller}
      spec:
        template:
          spec:
            containers:
              - name: tekton-pipelines-controller
                # Put here what "make image-tekton" printed.
                image: example.com/sharded-tekton
                # Put here the limit that "kubectl shard plan" printed.
                resources:
                  requests: {memory: 2Gi}
                  limits: {memory: 2Gi}

  # Use "owner" if the plan advises it. Keep the flag in either case: the stock
  # controller refuses it, so it cannot start by mistake if only the image is changed back.
  - target: {kind: Deployment|StatefulSet, name: tekton-pipelines-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: -shard-key=namespace}
