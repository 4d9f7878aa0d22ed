# Code generated from alerts.yaml by hack/update-codegen.sh. DO NOT EDIT.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: knshard
spec:
  # These take each scrape job to be one component, and need the label "pod" on its targets.
  groups:
    - name: knshard
      rules:
        - alert: ShardRowsUnowned
          # A replica that is cut off cannot know whether the others have its keys, so it counts only if all are.
          expr: |
            max by (job) (kn_shard_rows_unowned unless on (job, instance) kn_shard_cut_off == 1) > 0
              or min by (job) (kn_shard_cut_off) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: Some keys of {{ $labels.job }} have no owner. Run "kubectl shard status".
        - alert: ShardNoReplicas
          # After a rollback, stock replicas are up. After an uninstall, this fires until a day has passed.
          expr: |
            max by (job) (max_over_time(kn_shard_rows[1d]) or max_over_time(kn_shard_joined[1d]))
              unless on (job) (up == 1 unless on (job, instance) kn_shard_joined == 0)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica of {{ $labels.job }} answers and has joined. Check its pods and their logs.
        - alert: ShardReplicasNeeded
          expr: max by (job) (kn_shard_replicas_needed) > 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: Some keys of {{ $labels.job }} wait for memory. Add {{ $value }} more replicas, or raise the memory limit.
        - alert: ShardMemoryLimitTooLow
          expr: max by (job) (kn_shard_parked_bytes) > 0 and max by (job) (kn_shard_replicas_needed) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: Some keys of {{ $labels.job }} wait for memory, and more replicas will not help. Raise the memory limit.
        - alert: ShardCacheStale
          # The caches of a replica that is cut off are stale too, but the others take its keys.
          expr: kn_shard_cache_stale > 0 unless on (job, instance) kn_shard_cut_off == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.pod }} cannot catch up with {{ $labels.kn_shard_resource }}. Its log says why."
        - alert: ShardObjectUndecodable
          expr: max by (job, kn_shard_resource) (kn_shard_objects_undecodable) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.job }} cannot decode or transform some {{ $labels.kn_shard_resource }}. Run \"kubectl shard status\"."
        - alert: ShardKeysWait
          # A replica that has just gained rows reconciles all of their keys, behind any that change.
          expr: |
            max_over_time(kn_shard_backlog_wait_seconds[5m]) > 20
              and on (job, instance) kn_shard_handovers_total{kn_shard_direction="in"} == kn_shard_handovers_total offset 15m
          labels: {severity: warning}
          annotations:
            summary: "Keys have waited for {{ $value | humanizeDuration }} in the queues of {{ $labels.pod }}. Run \"kubectl shard status\"."
        - alert: ShardRenewalsFailing
          expr: rate(kn_shard_renewal_failures_total[2m]) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.pod }} cannot renew its Lease. Check the API server and the RBAC."
        - alert: ShardFencedRepeatedly
          expr: increase(kn_shard_fencings_total[30m]) > 2
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.pod }} keeps losing its Lease. Check its CPU limit and its network."
        - alert: ShardHandoversUnending
          expr: sum by (job) (rate(kn_shard_handovers_total{kn_shard_direction="out"}[10m])) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Rows of {{ $labels.job }} keep moving. Look for "Cannot sync rows" in the logs.
        - alert: ShardLookupsNotHeld
          # One lookup is enough. The second half is for those before a replica's first scrape.
          expr: |
            sum by (job, kn_shard_resource) (
              increase(kn_shard_lookups_not_held_total[1h]) > 0
                or kn_shard_lookups_not_held_total > 0 unless kn_shard_lookups_not_held_total offset 1h
            )
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.job }} has read {{ $labels.kn_shard_resource }} outside a replica's share in fixed mode, and got no answer. Its log names the caller and the remedy."
        - alert: ShardLookupsFailing
          expr: sum by (job, kn_shard_resource) (rate(kn_shard_lookups_failed_total[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.job }} cannot read {{ $labels.kn_shard_resource }} outside a replica's share, so reconciles fail or wait. Its log says why."
        - alert: ShardLoadUneven
          expr: max by (job) (kn_shard_cached_bytes) > 1.5 * avg by (job) (kn_shard_cached_bytes) + 1e6
          for: 30m
          labels: {severity: info}
          annotations:
            summary: One replica of {{ $labels.job }} holds far more than the others. A namespace may be too big to level.
        - alert: ShardInFallback
          # No server can filter on the owner key.
          expr: max by (job) (kn_shard_filtering{kn_shard_mode="client"} unless on (job, instance) kn_shard_key{kn_shard_key="owner"}) == 1
          for: 30m
          labels: {severity: info}
          annotations:
            summary: The API server filters neither by range nor by namespace for {{ $labels.job }}, so every replica receives every event of some resource.
        - alert: ShardExclusionsIncomplete
          expr: |
            sum by (job, kn_shard_resource) (
              rate(kn_shard_objects_dropped_total[10m])
                and on (job, instance, kn_shard_resource) kn_shard_filtering{kn_shard_mode="namespace"} == 1
            ) > 50
          for: 30m
          labels: {severity: info}
          annotations:
            summary: "{{ $labels.job }} filters {{ $labels.kn_shard_resource }} by namespace, and still drops many events. A proxy may be limiting URLs."
