# For the Prometheus Operator. Your Prometheus may select these by a label, which you must then add.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - podmonitor.yaml
  - rule.yaml
