# Each stage starts once the one before has passed. After a failure nothing is cleaned up.
apiVersion: batch/v1
kind: Job
metadata:
  name: stages
spec:
  backoffLimit: 0  # A run that is repeated until it passes proves nothing.
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tipoc
        app.kubernetes.io/component: coordinator
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 60  # Time to write the receipt of an interrupted stage.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - &stage
          name: init
          command: [tipoc, init, scenario/scenario.toml]
          image: tipoc
          workingDir: /tipoc
          envFrom:
            - secretRef: {name: secrets}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scenario, mountPath: /tipoc/scenario}
            - {name: evidence, mountPath: /tipoc/runs}
            - {name: tmp, mountPath: /tmp}
        - <<: *stage
          name: prepare
          command: [tipoc, prepare, scenario/scenario.toml]
        - <<: *stage
          name: run
          command: [tipoc, run, scenario/scenario.toml]
      containers:
        - <<: *stage
          name: cleanup
          command: [tipoc, cleanup, scenario/scenario.toml]
      volumes:
        - name: scenario
          configMap: {name: scenario}
        - name: evidence
          persistentVolumeClaim: {claimName: evidence}
        - name: tmp
          emptyDir: {}
