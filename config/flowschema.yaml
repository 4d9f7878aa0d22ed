# Optional, and not in kustomization.yaml: applying it takes a cluster administrator.
#
# The API server reserves a priority level for the leader election of kube-system
# alone. Any other controller's Lease requests queue with its reconciles' in
# workload-low. This gives them a small level of their own.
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
  # After the built-in schemas for kube-system, and before service-accounts at 9000.
  matchingPrecedence: 1000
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
