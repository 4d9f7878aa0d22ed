apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: sample.table
  labels:
    knshard.github.io/component: sample
    knshard.github.io/role: table
  annotations:
    knshard.github.io/table: '{"version":1,"key":"namespace","epoch":7,"rows":[{"start":"0x0000000000000000","bucket":"0b6f6c1e-7d0a-4f5e-8a55-1f3c2d4e5a60"},{"start":"0xefdbf17e9379be20","bucket":"9c1d2b3a-44e8-4c07-b1aa-6e5f7a8b9c0d"},{"start":"0xf000000000000000","bucket":"unknown"},{"start":"0xffffffffffffffff","bucket":"nobody"}]}'
