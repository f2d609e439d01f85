# No name starts with "forewarn": Kubernetes would give the namespace's other pods FOREWARN_*
# variables for it, and an agent's guard refuses a setting that it does not know.
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: web}
  ports:
    - {name: http, port: 8473, targetPort: http}
---
# One steady address for /metrics/fleet and /lag, on pods that a backlog does not keep busy.
apiVersion: v1
kind: Service
metadata:
  name: fleet
spec:
  selector: {app.kubernetes.io/name: forewarn, app.kubernetes.io/component: web}
  # No pod is ready while a server is away, which is when the metrics matter most.
  publishNotReadyAddresses: true
  ports:
    - {name: health, port: 9473, targetPort: health}
