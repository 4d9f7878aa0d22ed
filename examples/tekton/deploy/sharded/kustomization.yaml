# What every sharded controller needs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - pdb.yaml

patches:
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

  # Each new pod joins before an old one stops, and inherits its share.
  - target: {kind: Deployment, name: tekton-pipelines-controller}
    patch: |
      - op: add
        path: /spec/strategy
        value:
          type: RollingUpdate
          rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
