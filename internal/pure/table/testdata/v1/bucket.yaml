apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: sample.bucket-nb4cqx6w
  labels:
    knshard.github.io/component: sample
    knshard.github.io/role: bucket
  annotations:
    knshard.github.io/report: '{"version":1,"firstTable":"5e0c9f4a-2b1d-4e6f-9a3c-7d8e9f0a1b2c","epoch":7,"synced":[{"first":"0x0000000000000000","last":"0xefdbf17e9379be1f"}],"load":[{"start":"0x0000000000000010","objects":30},{"start":"0xefd8000000000000","objects":12}],"largest":25,"largestNamespace":"tenant-042","smallest":1,"leaving":true,"backingOff":true,"waiting":true,"fallback":true}'
spec:
  holderIdentity: sample-6d4f8b7c9-x2x7q
  leaseDurationSeconds: 60
  acquireTime: "2026-12-01T08:00:00.000000Z"
  renewTime: "2026-12-01T09:30:00.000000Z"
