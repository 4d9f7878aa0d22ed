apiVersion: apps/v1
kind: Deployment
metadata:
  name: sample
spec:
  # There is no "replicas", so that applying this again undoes no scaling.
  selector:
    matchLabels: {app: sample}
  strategy:
    type: RollingUpdate
    # The new pod joins first and inherits the old one's share, so each object moves once.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app: sample}
    spec:
      serviceAccountName: sample
      # The drain limit of 20s, and time to hand over.
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: sample}
      containers:
        - name: controller
          image: ko://github.com/knshard/knshard/test/sample/cmd/controller
          args: [--leases]
          env:
            - name: SYSTEM_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            # With this, a container that restarts takes its keys back at once.
            - name: POD_UID
              valueFrom:
                fieldRef: {fieldPath: metadata.uid}
          ports:
            - {name: metrics, containerPort: 9090}
            - {name: probes, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readiness, port: probes}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /health, port: probes}
            initialDelaySeconds: 30
          resources:
            # "kubectl shard plan" prints the memory to give it.
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
