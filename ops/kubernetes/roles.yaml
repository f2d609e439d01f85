# One Deployment for each group of roles. pod.yaml adds the rest.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  # No replicas: KEDA sets them, and each apply would undo that.
  selector:
    matchLabels: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: forewarn
          command: [forewarn, worker, --wait, --role, ingest, --role, fold, --role, embed]
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: search}
  template:
    metadata:
      labels: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: search}
    spec:
      containers:
        - name: forewarn
          command: [forewarn, worker, --wait, --role, search]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: scheduler}
    spec:
      containers:
        - name: forewarn
          command: [forewarn, worker, --wait, --role, jobs]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: web}
  template:
    metadata:
      labels: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: web}
    spec:
      containers:
        - name: forewarn
          command: [forewarn, worker, --wait, --role, web]
          ports:
            - {name: http, containerPort: 8473}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
