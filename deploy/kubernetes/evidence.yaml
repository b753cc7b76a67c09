apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: evidence
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
