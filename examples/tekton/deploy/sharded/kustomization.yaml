# What every sharded controller needs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - pdb.yaml

patches:
  # kustomize prints the path of a test that fails, so the path is the message.
  - target: {kind: Deployment|StatefulSet, name: tekton-pipelines-controller}
    patch: |
      - {op: copy, from: /metadata/labels/pipeline.tekton.dev~1release, path: &message /release.yaml must be of Tekton Pipelines v1.16.0 to match this overlay}
      - {op: test, path: *message, value: v1.16.0}
      - {op: remove, path: *message}

  - target: {kind: Deployment|StatefulSet, name: tekton-pipelines-controller}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: tekton-pipelines-controller}
      spec:
        template:
          spec:
            # This is -drain-limit, which is 20s by default, and time to hand over.
            terminationGracePeriodSeconds: 35
            containers:
              - name: tekton-pipelines-controller
                env:
                  - name: POD_NAME
                    valueFrom:
                      fieldRef: {fieldPath: metadata.name}
                  - name: POD_UID
                    valueFrom:
                      fieldRef: {fieldPath: metadata.uid}
                  # The controller does not start if it was built from another release.
                  - name: TEKTON_RELEASE
                    valueFrom:
                      fieldRef: {fieldPath: "metadata.labels['pipeline.tekton.dev/release']"}

  # The number is left to "kubectl scale" or an autoscaler. Here it would start more stock pods, and undo later scaling.
  - target: {kind: Deployment, name: tekton-pipelines-controller}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: tekton-pipelines-controller}
      spec:
        replicas: null

  # Each new pod joins before an old one stops, and inherits its share.
  - target: {kind: Deployment, name: tekton-pipelines-controller}
    patch: |
      - op: add
        path: /spec/strategy
        value:
          type: RollingUpdate
          rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
