apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: sample.widgets.00-of-01
  labels:
    knshard.github.io/component: sample
    knshard.github.io/role: guard
  annotations:
    knshard.github.io/settling: h7k2m9xq
    knshard.github.io/drained: "2026-12-01T07:00:00.000000Z"
spec:
  holderIdentity: knshard:sample
  leaseDurationSeconds: 180
  renewTime: "2026-12-01T09:30:00.000000Z"
