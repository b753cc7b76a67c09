# One process and one core a pod. The database's and the store's keys come from the coordinator.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: workers
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tipoc
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tipoc
        app.kubernetes.io/component: worker
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: worker
      containers:
        - name: worker
          image: tipoc
          command: [tipoc-worker, --coordinator, "tcp://coordinator:7400", --processes, "1"]
          env:
            - name: TIPOC_FLEET_KEY
              valueFrom:
                secretKeyRef: {name: secrets, key: TIPOC_FLEET_KEY}
          resources:
            # No CPU limit: a throttled worker's pauses would be measured as the database's latency.
            requests: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
