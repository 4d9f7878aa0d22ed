# Run with "make test-alerts". The job "sick" has every fault, and "well" only brief or past ones.
# The other jobs are named after their filtering, their lookups, their data or what befell them.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'kn_shard_rows_unowned{job="sick",instance="a"}', values: 2x90}
      - {series: 'kn_shard_cache_stale{job="sick",instance="a",kn_shard_resource="pods"}', values: 1x90}
      - {series: 'kn_shard_objects_undecodable{job="sick",instance="a",kn_shard_resource="pods"}', values: 1x90}
      - {series: 'kn_shard_renewal_failures_total{job="sick",instance="a"}', values: 0+5x90}
      - {series: 'kn_shard_fencings_total{job="sick",instance="a"}', values: 0+1x90}
      - {series: 'kn_shard_handovers_total{job="sick",instance="a",kn_shard_direction="out"}', values: 0+1x90}
      - {series: 'kn_shard_lookups_not_held_total{job="sick",instance="a",kn_shard_resource="secrets"}', values: 0+9x90}
      - {series: 'kn_shard_lookups_failed_total{job="sick",instance="a",kn_shard_resource="secrets",kn_shard_verb="list"}', values: 0+2x90}
      - {series: 'kn_shard_cached_bytes{job="sick",instance="a"}', values: 90000000x90}
      - {series: 'kn_shard_cached_bytes{job="sick",instance="b"}', values: 10000000x90}
      - {series: 'kn_shard_filtering{job="sick",instance="a",kn_shard_resource="pods",kn_shard_mode="client"}', values: 1x90}
      - {series: 'kn_shard_replicas_needed{job="sick",instance="a"}', values: 2x90}
      - {series: 'kn_shard_parked_bytes{job="sick",instance="a"}', values: 300000000x90}
      - {series: 'kn_shard_replicas_needed{job="giant",instance="k"}', values: 0x90}
      - {series: 'kn_shard_parked_bytes{job="giant",instance="k"}', values: 300000000x90}

      - {series: 'kn_shard_replicas_needed{job="well",instance="c"}', values: 0x89 1}
      - {series: 'kn_shard_parked_bytes{job="well",instance="c"}', values: 0x87 5000x2}
      - {series: 'kn_shard_rows_unowned{job="well",instance="c"}', values: 0x87 2x2}
      - {series: 'kn_shard_cache_stale{job="well",instance="c",kn_shard_resource="pods"}', values: 0x87 1x2}
      - {series: 'kn_shard_objects_undecodable{job="well",instance="c",kn_shard_resource="pods"}', values: 0x87 1x2}
      - {series: 'kn_shard_renewal_failures_total{job="well",instance="c"}', values: 0x87 3x2}
      - {series: 'kn_shard_fencings_total{job="well",instance="c"}', values: 0x87 1x2}
      - {series: 'kn_shard_handovers_total{job="well",instance="c",kn_shard_direction="out"}', values: 0x87 4x2}
      - {series: 'kn_shard_lookups_not_held_total{job="well",instance="c",kn_shard_resource="secrets"}', values: 0x10 1x79}
      - {series: 'kn_shard_lookups_failed_total{job="well",instance="c",kn_shard_resource="secrets",kn_shard_verb="get"}', values: 0x87 1x2}
      - {series: 'kn_shard_cached_bytes{job="well",instance="c"}', values: 55000000x90}
      - {series: 'kn_shard_cached_bytes{job="well",instance="d"}', values: 45000000x90}
      - {series: 'kn_shard_filtering{job="well",instance="c",kn_shard_resource="pods",kn_shard_mode="client"}', values: 0x87 1x2}

      - {series: 'kn_shard_filtering{job="namespace",instance="e",kn_shard_resource="pods",kn_shard_mode="namespace"}', values: 1x90}
      - {series: 'kn_shard_filtering{job="namespace",instance="e",kn_shard_resource="pods",kn_shard_mode="client"}', values: 0x90}
      - {series: 'kn_shard_objects_dropped_total{job="namespace",instance="e",kn_shard_resource="pods"}', values: 0+60x90}
      - {series: 'kn_shard_filtering{job="short-urls",instance="f",kn_shard_resource="pods",kn_shard_mode="namespace"}', values: 1x90}
      - {series: 'kn_shard_objects_dropped_total{job="short-urls",instance="f",kn_shard_resource="pods"}', values: 0+6000x90}
      - {series: 'kn_shard_filtering{job="client",instance="g",kn_shard_resource="pods",kn_shard_mode="namespace"}', values: 0x90}
      - {series: 'kn_shard_filtering{job="client",instance="g",kn_shard_resource="pods",kn_shard_mode="client"}', values: 1x90}
      - {series: 'kn_shard_objects_dropped_total{job="client",instance="g",kn_shard_resource="pods"}', values: 0+6000x90}
      - {series: 'kn_shard_key{job="owner",instance="h",kn_shard_key="owner"}', values: 1x90}
      - {series: 'kn_shard_filtering{job="owner",instance="h",kn_shard_resource="pods",kn_shard_mode="client"}', values: 1x90}

      - {series: 'kn_shard_lookups_not_held_total{job="burst",instance="i",kn_shard_resource="secrets"}', values: 0x60 8x29}
      - {series: 'kn_shard_lookups_not_held_total{job="burst-at-start",instance="j",kn_shard_resource="secrets"}', values: _x60 8x30}

      - {series: 'kn_shard_rows_unowned{job="partitioned",instance="l"}', values: 1x90}
      - {series: 'kn_shard_cache_stale{job="partitioned",instance="l",kn_shard_resource="pods"}', values: 1x90}
      - {series: 'kn_shard_cut_off{job="partitioned",instance="l"}', values: 1x90}
      - {series: 'kn_shard_rows_unowned{job="partitioned",instance="peer"}', values: 0x90}
      - {series: 'kn_shard_cut_off{job="partitioned",instance="peer"}', values: 0x90}
      - {series: 'kn_shard_rows_unowned{job="outage",instance="m"}', values: 0x90}
      - {series: 'kn_shard_cut_off{job="outage",instance="m"}', values: 1x90}
      - {series: 'kn_shard_rows{job="gone",instance="n"}', values: 1x10 stale}
      - {series: 'up{job="gone",instance="n"}', values: 1x10 0x79}
      - {series: 'kn_shard_rows{job="rolled-back",instance="o"}', values: 1x10 stale}
      - {series: 'up{job="rolled-back",instance="p"}', values: _x10 1x80}
      - {series: 'kn_shard_joined{job="no-room",instance="q"}', values: 0x90}
      - {series: 'up{job="no-room",instance="q"}', values: 1x90}
      - {series: 'kn_shard_joined{job="stalled-rollout",instance="r"}', values: 0x90}
      - {series: 'up{job="stalled-rollout",instance="r"}', values: 1x90}
      - {series: 'up{job="stalled-rollout",instance="stock"}', values: 1x90}

      - {series: 'kn_shard_backlog_wait_seconds{job="burst",instance="i",pod="app-i"}', values: 0x87 31 0x2}
      - {series: 'kn_shard_handovers_total{job="burst",instance="i",pod="app-i",kn_shard_direction="in"}', values: 1x90}
      - {series: 'kn_shard_backlog_wait_seconds{job="well",instance="c"}', values: 0x85 90 0x4}
      - {series: 'kn_shard_handovers_total{job="well",instance="c",kn_shard_direction="in"}', values: 1x84 2x5}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ShardRowsUnowned",job="sick"}', value: 1}
          - {labels: '{alertname="ShardRowsUnowned",job="outage"}', value: 1}
          - {labels: '{alertname="ShardNoReplicas",job="gone"}', value: 1}
          - {labels: '{alertname="ShardNoReplicas",job="no-room"}', value: 1}
          - {labels: '{alertname="ShardKeysWait",job="burst"}', value: 1}
          - {labels: '{alertname="ShardReplicasNeeded",job="sick"}', value: 1}
          - {labels: '{alertname="ShardMemoryLimitTooLow",job="giant"}', value: 1}
          - {labels: '{alertname="ShardCacheStale",job="sick"}', value: 1}
          - {labels: '{alertname="ShardObjectUndecodable",job="sick"}', value: 1}
          - {labels: '{alertname="ShardRenewalsFailing",job="sick"}', value: 1}
          - {labels: '{alertname="ShardFencedRepeatedly",job="sick"}', value: 1}
          - {labels: '{alertname="ShardHandoversUnending",job="sick"}', value: 1}
          - {labels: '{alertname="ShardLookupsNotHeld",job="sick"}', value: 1}
          - {labels: '{alertname="ShardLookupsNotHeld",job="burst"}', value: 1}
          - {labels: '{alertname="ShardLookupsNotHeld",job="burst-at-start"}', value: 1}
          - {labels: '{alertname="ShardLookupsFailing",job="sick"}', value: 1}
          - {labels: '{alertname="ShardLoadUneven",job="sick"}', value: 1}
          - {labels: '{alertname="ShardInFallback",job="sick"}', value: 1}
          - {labels: '{alertname="ShardInFallback",job="client"}', value: 1}
          - {labels: '{alertname="ShardExclusionsIncomplete",job="short-urls"}', value: 1}
    alert_rule_test:
      - alertname: ShardKeysWait
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: burst, instance: i, pod: app-i, severity: warning}
            exp_annotations:
              summary: Keys have waited for 31s in the queues of app-i. Run "kubectl shard status".
      - alertname: ShardRowsUnowned
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: sick, severity: critical}
            exp_annotations:
              summary: Some keys of sick have no owner. Run "kubectl shard status".
          - exp_labels: {job: outage, severity: critical}
            exp_annotations:
              summary: Some keys of outage have no owner. Run "kubectl shard status".
      - alertname: ShardReplicasNeeded
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: sick, severity: critical}
            exp_annotations:
              summary: Some keys of sick wait for memory. Add 2 more replicas, or raise the memory limit.
