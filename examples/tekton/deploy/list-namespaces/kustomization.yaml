# Lets the controller learn the names of namespaces, to exclude other pods' from its first read.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - rbac.yaml
