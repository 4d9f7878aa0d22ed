apiVersion: v1
kind: ServiceAccount
metadata:
  name: sample
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sample
rules:
  # All that knshard must have.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  # This is optional. It lets knshard record Events for handovers, fencings and a lack of room.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # sharedmain reads its configuration.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sample
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sample}
subjects:
  - {kind: ServiceAccount, name: sample}
---
# The sample's own work: Widgets, and a ConfigMap for each.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knshard-sample
rules:
  - apiGroups: [sample.knshard.github.io]
    resources: [widgets]
    verbs: [get, list, watch, patch]
  - apiGroups: [sample.knshard.github.io]
    resources: [widgets/status, widgets/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, delete]
  # This is for knshard, and optional. On a server that cannot filter by range,
  # it lets a replica's first read leave out other replicas' namespaces.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knshard-sample
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: knshard-sample}
subjects:
  - {kind: ServiceAccount, name: sample}
