# A cluster for the Dask operator. Push the image of deploy/Dockerfile to your registry
# and name it here and in job.yaml. The secret `stellar-dask-s3` holds the variables
# AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if needed, AWS_ENDPOINT_URL.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: stellar-dask
spec:
  scheduler:
    spec:
      securityContext: { runAsNonRoot: true }
      containers:
        - name: scheduler
          image: stellar-dask:0.1.0
          args: [dask, scheduler, --port=8786, "--dashboard-address=:8787"]
          ports:
            - { name: tcp-comm, containerPort: 8786, protocol: TCP }
            - { name: http-dashboard, containerPort: 8787, protocol: TCP }
          readinessProbe:
            httpGet: { port: http-dashboard, path: /health }
          resources:
            requests: { cpu: "1", memory: 1Gi }
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: stellar-dask
        dask.org/component: scheduler
      ports:
        - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
        - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
  worker:
    replicas: 8
    spec:
      securityContext: { runAsNonRoot: true }
      containers:
        - name: worker
          image: stellar-dask:0.1.0
          args: [dask, worker, "--name=$(DASK_WORKER_NAME)", --nthreads=1, --memory-limit=1536MiB]
          envFrom:
            - secretRef: { name: stellar-dask-s3 }
          resources:
            requests: { cpu: "1", memory: 1536Mi }
            limits: { memory: 1536Mi }
---
# Whoever reaches a scheduler can run code on its workers: admit only the cluster's own
# pods, the job, and the operator.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stellar-dask
spec:
  podSelector:
    matchLabels: { dask.org/cluster-name: stellar-dask }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { dask.org/cluster-name: stellar-dask }
        - podSelector:
            matchLabels: { app.kubernetes.io/name: stellar-dask-client }
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: dask-operator }
