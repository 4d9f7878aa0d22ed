# Optional, and not in kustomization.yaml: applying it takes a cluster administrator.
#
# The API server's priority level for leader election is for kube-system alone, and
# covers no list. So even there some Lease requests queue with those of reconciles.
# This gives them all a small level of their own.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: knshard-leases
spec:
  type: Limited
  limited:
    # As many as the built-in level leader-election has.
    nominalConcurrencyShares: 10
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 50}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: knshard-sample-leases
spec:
  priorityLevelConfiguration: {name: knshard-leases}
  # Before the built-in schemas kube-system-service-accounts, at 900, and service-accounts.
  matchingPrecedence: 850
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: knshard-sample, name: sample}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, list, watch, create, update, delete]
          namespaces: [knshard-sample]
