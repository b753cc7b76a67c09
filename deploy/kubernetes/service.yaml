apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  selector:
    app.kubernetes.io/name: tipoc
    app.kubernetes.io/component: coordinator
  # The stages are init containers, and a pod is never ready while those run.
  publishNotReadyAddresses: true
  ports:
    - {name: fleet, port: 7400}
    - {name: monitor, port: 7401}
    - {name: metrics, port: 7402}
