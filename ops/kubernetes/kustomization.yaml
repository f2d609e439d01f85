# kubectl apply -k ops/kubernetes, after the steps in docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: forewarn
resources: [roles.yaml, services.yaml, scaling.yaml]
images:
  - {name: forewarn, newName: forewarn, newTag: local}
patches:
  - path: pod.yaml
    target: {kind: Deployment}
configMapGenerator:
  - name: settings
    literals:
      - FOREWARN_HTTP_HOST=0.0.0.0
      - FOREWARN_HEALTH_PORT=9473
      - FOREWARN_LOG_FORMAT=json
