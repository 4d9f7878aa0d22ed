apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: sample.table
  labels:
    knshard.github.io/component: sample
    knshard.github.io/role: table
  annotations:
    knshard.github.io/table: '{"version":3,"key":"namespace","epoch":2,"rows":[{"start":"0x0000000000000000","bucket":"0b6f6c1e-7d0a-4f5e-8a55-1f3c2d4e5a60"}],"namespaceKeys":["namespaces"]}'
