# A stock pod under ordinal election reads no Lease, so it would reconcile beside the sharded
# ones, and they cannot see it. Only the API server can keep it from starting. The sharded pods
# hold the guard Leases for just as long as they may be working, so a rollout that is stuck
# halfway can still be undone.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tekton-pipelines-controller-rollback
  labels: {knshard.github.io/overlay: tekton}
spec:
  paramKind: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [statefulsets]
        resourceNames: [tekton-pipelines-controller]
  variables:
    - name: guarded
      expression: params.spec.?holderIdentity.orValue('').startsWith('knshard:')
    - name: newPods
      expression: oldObject == null || object.spec.template != oldObject.spec.template
    - name: stockByOrdinal
      expression: >-
        object.spec.template.spec.containers.exists(c,
          c.?env.orValue([]).exists(e, e.name == 'STATEFUL_CONTROLLER_ORDINAL') &&
          (!c.?args.orValue([]).exists(a, a.matches('^--?shard-key(=|$)')) ||
            c.args.exists(a, a.matches('^--?sharded=[0fF]'))))
  validations:
    - expression: "!(variables.guarded && variables.newPods && variables.stockByOrdinal)"
      message: >-
        Stock pods under ordinal election would reconcile beside the sharded ones. Scale the StatefulSet to 0,
        wait for its pods to go, delete the Leases labelled knshard.github.io/component=tekton-pipelines-controller,
        and try again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tekton-pipelines-controller-rollback
  labels: {knshard.github.io/overlay: tekton}
spec:
  policyName: tekton-pipelines-controller-rollback
  validationActions: [Deny]
  # With no namespace here, the Leases are those in the StatefulSet's.
  paramRef:
    selector:
      matchLabels:
        knshard.github.io/component: tekton-pipelines-controller
        knshard.github.io/role: guard
    parameterNotFoundAction: Allow
