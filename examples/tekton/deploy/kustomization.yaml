# Turns a Tekton Pipelines release into a sharded one. docs/tekton.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  # Put the manifests that you run today in this file.
  - release.yaml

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
                resources:
                  requests: {memory: 2Gi}
                  limits: {memory: 2Gi}

  # A StatefulSet must keep its present number until the rollout has ended.
  - target: {kind: Deployment, name: tekton-pipelines-controller}
    patch: |
      - {op: add, path: /spec/replicas, value: 4}

  # Use "owner" if most runs are in one namespace. Keep the flag in either case: the stock
  # controller refuses it, so it cannot start by mistake if only the image is changed back.
  - target: {kind: Deployment|StatefulSet, name: tekton-pipelines-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: -shard-key=namespace}
