# For the examples that use checkpoints. With more than one node, the storage class must offer ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sweeps
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 20Gi}}
