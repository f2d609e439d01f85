# KEDA's redis-streams trigger watches one stream, named in advance. Here each namespace has its
# own, made on first use, so the triggers read the sum over all of them from /lag.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  # Never 0: workers also send the heartbeats that keep clients' caches from going stale.
  minReplicaCount: 2
  maxReplicaCount: 8
  # Each target is a backlog for one replica, and the trigger that asks for the most wins.
  triggers:
    - type: metrics-api
      metadata:
        url: http://fleet.forewarn.svc:9473/lag
        valueLocation: events_to_ingest
        targetValue: "5000"
    - type: metrics-api
      metadata:
        url: http://fleet.forewarn.svc:9473/lag
        valueLocation: events_to_fold
        targetValue: "5000"
    - type: metrics-api
      metadata:
        url: http://fleet.forewarn.svc:9473/lag
        valueLocation: texts_to_embed
        targetValue: "5000"
