apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: sample.bucket-nb4cqx6w
  labels:
    knshard.github.io/component: sample
    knshard.github.io/role: bucket
  annotations:
    knshard.github.io/report: '{"version":1,"epoch":2,"kinds":[{"kind":"Pod","divided":true},{"group":"ci.dev","kind":"Fleet","clusterScoped":true,"reconciled":true}]}'
