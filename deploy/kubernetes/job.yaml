# The client. A pod that dies is replaced, and the new one resumes the run.
apiVersion: batch/v1
kind: Job
metadata:
  name: stellar-dask-run
spec:
  backoffLimit: 6
  template:
    metadata:
      labels: { app.kubernetes.io/name: stellar-dask-client }
    spec:
      restartPolicy: Never
      securityContext: { runAsNonRoot: true }
      containers:
        - name: client
          image: stellar-dask:0.1.0
          args:
            - stellar-dask
            - run
            - s3://your-bucket/gaia_source
            - --output=s3://your-bucket/result
            - --scheduler=tcp://stellar-dask-scheduler:8786
          envFrom:
            - secretRef: { name: stellar-dask-s3 }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
