# The sample controller in lease mode. Copy these files, and change the names,
# the image and the rules for your own types.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: knshard-sample
resources:
  - namespace.yaml
  - rbac.yaml
  - configmaps.yaml
  - deployment.yaml
  - pdb.yaml
  # Add this if you run the Prometheus Operator.
  # - prometheus
  # Add this too if an adapter serves Prometheus' metrics to the autoscaler.
  # - autoscaler
