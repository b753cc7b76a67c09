# Not in the kustomization: kubectl cp needs a running pod, and the Job's has ended.
#   kubectl apply -f deploy/kubernetes/reader.yaml
#   kubectl -n tipoc cp reader:/runs runs
apiVersion: v1
kind: Pod
metadata:
  name: reader
  namespace: tipoc
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: reader
      image: busybox:1.37
      command: [sleep, "3600"]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: evidence, mountPath: /runs, readOnly: true}
  volumes:
    - name: evidence
      persistentVolumeClaim: {claimName: evidence}
