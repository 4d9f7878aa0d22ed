# A stock pod under ordinal election reads no Lease, so it would reconcile beside the sharded
# ones, and they cannot see it. Only the API server can keep it from starting. The way back
# deletes this policy once the sharded pods have gone.
#
# It has no parameters, because a server finds none for a policy that was deleted and
# created again (kubernetes/kubernetes#130887).
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tekton-pipelines-controller-rollback
  labels: {knshard.github.io/overlay: tekton}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: tekton-pipelines}
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [statefulsets]
        resourceNames: [tekton-pipelines-controller]
  variables:
    - name: newPods
      expression: oldObject == null || object.spec.template != oldObject.spec.template
    - name: stockByOrdinal
      expression: >-
        object.spec.template.spec.containers.exists(c,
          c.?env.orValue([]).exists(e, e.name == 'STATEFUL_CONTROLLER_ORDINAL') &&
          (!c.?args.orValue([]).exists(a, a.matches('^--?shard-key(=|$)')) ||
            c.args.exists(a, a.matches('^--?sharded=[0fF]'))))
  validations:
    - expression: "!(variables.newPods && variables.stockByOrdinal)"
      message: >-
        Stock pods under ordinal election would reconcile beside the sharded ones. Scale the StatefulSet to 0,
        wait for its pods to go, delete the Leases labelled knshard.github.io/component=tekton-pipelines-controller
        and this policy, and try again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tekton-pipelines-controller-rollback
  labels: {knshard.github.io/overlay: tekton}
spec:
  policyName: tekton-pipelines-controller-rollback
  validationActions: [Deny]
