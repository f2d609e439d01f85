# The fleet's series are taken by `max`, so a second scrape of them changes nothing.
groups:
  - name: forewarn
    rules:
      - alert: ForewarnMetricsMissing
        expr: absent(forewarn_server_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Nothing answers at /metrics/fleet, so most other alerts cannot fire.

      - alert: ForewarnServerDown
        expr: max by (server) (forewarn_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Workers cannot reach {{ $labels.server }}. Run forewarn doctor."

      - alert: ForewarnRoleMissing
        expr: max by (role) (forewarn_workers{role!="web"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker plays the role {{ $labels.role }}."

      - alert: ForewarnWorkerNotReady
        expr: forewarn_worker_ready == 0 unless on () forewarn_server_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not doing its work. Its /readyz says why."

      - alert: ForewarnFeedStale
        expr: max by (namespace) (forewarn_heartbeat_age_seconds) > 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }} has no heartbeat. Is a fold worker running?"

      - alert: ForewarnIngestBehind
        expr: max by (namespace) (forewarn_ingest_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events of {{ $labels.namespace }} wait over a minute. Add ingest workers."

      - alert: ForewarnFoldBehind
        expr: max by (namespace) (forewarn_events_to_fold) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }} is learning late. Add fold workers."

      - alert: ForewarnEmbeddingBehind
        expr: max by (namespace) (forewarn_texts_to_embed) > 1000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Texts of {{ $labels.namespace }} wait for vectors. Add embed workers."

      - alert: ForewarnCountsNearlyFull
        expr: max by (namespace) (forewarn_common_counts / forewarn_common_counts_limit) > 0.85
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }} will forget its oldest counts. Split the namespace."

      - alert: ForewarnCachesFull
        expr: max by (namespace) (increase(forewarn_cache_evictions_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.namespace }} drop lessons. Raise cache_bytes."

      - alert: ForewarnRedisNearlyFull
        expr: max(forewarn_redis_used_bytes / (forewarn_redis_limit_bytes > 0)) > 0.8
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Redis will soon refuse events. Clear the backlog, or raise maxmemory.

      - alert: ForewarnDeadLetters
        expr: >
          max by (namespace) (
            increase(forewarn_events_dead_lettered_total[15m])
            + increase(forewarn_events_refused_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }} rejected events. Run forewarn dead-letters list."

      - alert: ForewarnEventsLost
        expr: max by (namespace) (increase(forewarn_events_lost_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Something deleted unstored events of {{ $labels.namespace }} from Redis."

      - alert: ForewarnEventsDropped
        expr: >
          max by (namespace) (
            increase(forewarn_events_dropped_buffer_full_total[15m])
            + increase(forewarn_events_dropped_invalid_total[15m])
            + increase(forewarn_events_dropped_at_close_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.namespace }} dropped events. Their logs say why."

      - alert: ForewarnUpgradeNeeded
        expr: max by (namespace) (forewarn_events_awaiting_upgrade) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.namespace }} are newer than the workers."

      - alert: ForewarnReviewsImpaired
        expr: >
          max by (namespace) (
            (
              increase(forewarn_reviews_degraded_total[10m])
              + increase(forewarn_reviews_stale_total[10m])
              + increase(forewarn_reviews_unchecked_total[10m])
            ) / (increase(forewarn_reviews_total[10m]) >= 20)
          ) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the reviews in {{ $labels.namespace }} are not fully checked."

      - alert: ForewarnCountersReset
        expr: max by (namespace) (resets(forewarn_events_sent_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Redis lost data of {{ $labels.namespace }}, and perhaps unstored events."
