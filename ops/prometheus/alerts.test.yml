# promtool test rules ops/prometheus/alerts.test.yml
# Each alert is silent at the first moment, and fires at the second.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'forewarn_server_up{server="redis"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: ForewarnMetricsMissing, eval_time: 12m}
      - alertname: ForewarnMetricsMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Nothing answers at /metrics/fleet, so most other alerts cannot fire.
  - interval: 1m
    input_series:
      - {series: 'forewarn_server_up{server="redis"}', values: 1 0 1x8 0x10}
      - {series: 'forewarn_server_up{server="postgres"}', values: 1x21}
    alert_rule_test:
      - {alertname: ForewarnServerDown, eval_time: 1m}
      - alertname: ForewarnServerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, server: redis}
            exp_annotations:
              summary: Workers cannot reach redis. Run forewarn doctor.
  - interval: 1m
    input_series:
      - {series: 'forewarn_worker_ready{instance="a"}', values: 0x40}
      - {series: 'forewarn_worker_ready{instance="b"}', values: 1x40}
      - {series: 'forewarn_server_up{server="redis"}', values: 0x15 1x25}
    alert_rule_test:
      - {alertname: ForewarnWorkerNotReady, eval_time: 15m}
      - alertname: ForewarnWorkerNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a is not doing its work. Its /readyz says why.
  - interval: 1m
    input_series:
      - {series: 'forewarn_heartbeat_age_seconds{namespace="shop", instance="a"}', values: 1x9 60x10}
      - {series: 'forewarn_heartbeat_age_seconds{namespace="shop", instance="b"}', values: 1x9 60x10}
    alert_rule_test:
      - {alertname: ForewarnFeedStale, eval_time: 9m}
      - alertname: ForewarnFeedStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop}
            exp_annotations:
              summary: shop has no heartbeat. Is a fold worker running?
  - interval: 1m
    input_series:
      - {series: 'forewarn_ingest_lag_seconds{namespace="shop"}', values: 0 90 90 0x6 70+60x10}
    alert_rule_test:
      - {alertname: ForewarnIngestBehind, eval_time: 2m}
      - alertname: ForewarnIngestBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: Events of shop wait over a minute. Add ingest workers.
  - interval: 1m
    input_series:
      - {series: 'forewarn_events_to_fold{namespace="shop"}', values: 0+2000x30}
    alert_rule_test:
      - {alertname: ForewarnFoldBehind, eval_time: 10m}
      - alertname: ForewarnFoldBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: shop is learning late. Add fold workers.
  - interval: 1m
    input_series:
      - {series: 'forewarn_texts_to_embed{namespace="shop"}', values: 5000x40}
    alert_rule_test:
      - {alertname: ForewarnEmbeddingBehind, eval_time: 20m}
      - alertname: ForewarnEmbeddingBehind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: Texts of shop wait for vectors. Add embed workers.
  - interval: 1m
    input_series:
      - {series: 'forewarn_redis_used_bytes', values: 900x30}
      - {series: 'forewarn_redis_limit_bytes', values: 0x14 1000x15}
    alert_rule_test:
      - {alertname: ForewarnRedisNearlyFull, eval_time: 14m}
      - alertname: ForewarnRedisNearlyFull
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Redis will soon refuse events. Clear the backlog, or raise maxmemory.
  - interval: 1m
    input_series:
      - {series: 'forewarn_events_dead_lettered_total{namespace="shop"}', values: 7x30}
      - {series: 'forewarn_events_refused_total{namespace="shop"}', values: 0x19 1x10}
    alert_rule_test:
      - {alertname: ForewarnDeadLetters, eval_time: 19m}
      - alertname: ForewarnDeadLetters
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: shop rejected events. Run forewarn dead-letters list.
  - interval: 1m
    input_series:
      - {series: 'forewarn_events_lost_total{namespace="shop"}', values: 2x19 3x10}
    alert_rule_test:
      - {alertname: ForewarnEventsLost, eval_time: 19m}
      - alertname: ForewarnEventsLost
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop}
            exp_annotations:
              summary: Something deleted unstored events of shop from Redis.
  - interval: 1m
    input_series:
      - {series: 'forewarn_events_dropped_buffer_full_total{namespace="shop"}', values: 0x19 40x10}
      - {series: 'forewarn_events_dropped_invalid_total{namespace="shop"}', values: 3x30}
      - {series: 'forewarn_events_dropped_at_close_total{namespace="shop"}', values: 0x30}
    alert_rule_test:
      - {alertname: ForewarnEventsDropped, eval_time: 19m}
      - alertname: ForewarnEventsDropped
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: Clients of shop dropped events. Their logs say why.
  - interval: 1m
    input_series:
      - {series: 'forewarn_events_awaiting_upgrade{namespace="shop"}', values: 4x40}
    alert_rule_test:
      - {alertname: ForewarnUpgradeNeeded, eval_time: 20m}
      - alertname: ForewarnUpgradeNeeded
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: Clients of shop are newer than the workers.
  - interval: 1m
    input_series:
      - {series: 'forewarn_reviews_total{namespace="shop"}', values: 0+1x29 30+100x30}
      - {series: 'forewarn_reviews_degraded_total{namespace="shop"}', values: 0+1x29 30+30x30}
      - {series: 'forewarn_reviews_stale_total{namespace="shop"}', values: 0x60}
      - {series: 'forewarn_reviews_unchecked_total{namespace="shop"}', values: 0x60}
    alert_rule_test:
      - {alertname: ForewarnReviewsImpaired, eval_time: 29m}
      - alertname: ForewarnReviewsImpaired
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: Over a tenth of the reviews in shop are not fully checked.
  - interval: 1m
    input_series:
      - {series: 'forewarn_events_sent_total{namespace="shop"}', values: 0+50x19 0+50x10}
    alert_rule_test:
      - {alertname: ForewarnCountersReset, eval_time: 19m}
      - alertname: ForewarnCountersReset
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: Redis lost data of shop, and perhaps unstored events.
  - interval: 1m
    input_series:
      - {series: 'forewarn_workers{role="search"}', values: 2x9 0x10}
      - {series: 'forewarn_workers{role="web"}', values: 0x20}
    alert_rule_test:
      - {alertname: ForewarnRoleMissing, eval_time: 12m}
      - alertname: ForewarnRoleMissing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, role: search}
            exp_annotations:
              summary: No worker plays the role search.
  - interval: 1m
    input_series:
      - {series: 'forewarn_common_counts{namespace="shop"}', values: 400000x9 460000x90}
      - {series: 'forewarn_common_counts_limit{namespace="shop"}', values: 500000x100}
    alert_rule_test:
      - {alertname: ForewarnCountsNearlyFull, eval_time: 30m}
      - alertname: ForewarnCountsNearlyFull
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: shop will forget its oldest counts. Split the namespace.
  - interval: 1m
    input_series:
      - {series: 'forewarn_cache_evictions_total{namespace="shop"}', values: 0x9 50x10}
    alert_rule_test:
      - {alertname: ForewarnCachesFull, eval_time: 9m}
      - alertname: ForewarnCachesFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: Clients of shop drop lessons. Raise cache_bytes.
