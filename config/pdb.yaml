# Those who stay take over a leaver's objects, so leavers must go one at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sample
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: sample}
