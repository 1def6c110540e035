# promtool test rules tests/deploy/alerts.test.yaml
# In each test, the job redraft is in trouble and the job redraft-quiet only comes close.
rule_files: [../../helm/redraft/files/alerts.yaml]
tests:

  - name: RedraftDown. One worker of two is enough.
    interval: 1m
    input_series:
      - {series: 'up{job="redraft", instance="a"}', values: 1 0x20}
      - {series: 'up{job="redraft-quiet", instance="a"}', values: 0x20}
      - {series: 'up{job="redraft-quiet", instance="b"}', values: 1x20}
    alert_rule_test:
      - {alertname: RedraftDown, eval_time: 4m}
      - alertname: RedraftDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: redraft, severity: critical}
            exp_annotations:
              summary: No worker answers Prometheus.
              runbook_url: docs/guides/runbook.md#redraftdown

  - name: RedraftKafkaUnreachable. A short outage passes.
    interval: 1m
    input_series:
      - {series: 'redraft_kafka_reachable{job="redraft", instance="a"}', values: 1 0x20}
      - {series: 'redraft_kafka_reachable{job="redraft", instance="b"}', values: 1x20}
      - {series: 'redraft_kafka_reachable{job="redraft-quiet", instance="a"}', values: 1 0 0 1x20}
    alert_rule_test:
      - {alertname: RedraftKafkaUnreachable, eval_time: 4m}
      - alertname: RedraftKafkaUnreachable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: redraft, severity: critical}
            exp_annotations:
              summary: A worker cannot reach Kafka.
              runbook_url: docs/guides/runbook.md#redraftkafkaunreachable

  - name: RedraftTasksNotRunning. Tasks on several workers add up.
    interval: 1m
    input_series:
      - {series: 'redraft_deployment_tasks{job="redraft", instance="a"}', values: 4x20}
      - {series: 'redraft_tasks{job="redraft", instance="a", state="running"}', values: 3x20}
      - {series: 'redraft_tasks{job="redraft", instance="a", state="restoring"}', values: 1x20}
      - {series: 'redraft_deployment_tasks{job="redraft-quiet", instance="a"}', values: 4x20}
      - {series: 'redraft_tasks{job="redraft-quiet", instance="a", state="running"}', values: 2x20}
      - {series: 'redraft_tasks{job="redraft-quiet", instance="b", state="running"}', values: 2x20}
    alert_rule_test:
      - {alertname: RedraftTasksNotRunning, eval_time: 9m}
      - alertname: RedraftTasksNotRunning
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: redraft, severity: critical}
            exp_annotations:
              summary: Nobody runs 1 of the tasks, so their tenants get no predictions.
              runbook_url: docs/guides/runbook.md#redrafttasksnotrunning

  - name: RedraftLagging. A stall fires. A large lag that is seconds of work does not.
    interval: 1m
    input_series:
      - {series: 'redraft_lag_offsets{job="redraft", instance="a", source="instances"}', values: 500x30}
      - {series: 'redraft_messages_consumed_total{job="redraft", instance="a", source="instances"}', values: 7x30}
      - {series: 'redraft_lag_offsets{job="redraft-quiet", instance="a", source="instances"}', values: 50000x30}
      - {series: 'redraft_messages_consumed_total{job="redraft-quiet", instance="a", source="instances"}', values: 0+600000x30}
      - {series: 'redraft_lag_offsets{job="redraft-quiet", instance="a", source="inbox"}', values: 2x30}
      - {series: 'redraft_messages_consumed_total{job="redraft-quiet", instance="a", source="inbox"}', values: 0x30}
    alert_rule_test:
      - {alertname: RedraftLagging, eval_time: 14m}
      - alertname: RedraftLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning, source: instances}
            exp_annotations:
              summary: The instances topic holds over a minute of unread work.
              runbook_url: docs/guides/runbook.md#redraftlagging

  - name: RedraftTasksFailing. One failure is no alert.
    interval: 1m
    input_series:
      - {series: 'redraft_task_failures_total{job="redraft", instance="a"}', values: 0+1x30}
      - {series: 'redraft_task_failures_total{job="redraft-quiet", instance="a"}', values: 0 0 1x30}
    alert_rule_test:
      - {alertname: RedraftTasksFailing, eval_time: 10m}
      - alertname: RedraftTasksFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: Tasks keep being dropped and restored.
              runbook_url: docs/guides/runbook.md#redrafttasksfailing

  - name: RedraftRebalancing. A rollout is no alert.
    interval: 1m
    input_series:
      - {series: 'redraft_rebalances_total{job="redraft", instance="a"}', values: 0+1x40}
      - {series: 'redraft_rebalances_total{job="redraft-quiet", instance="a"}', values: 0+2x10 20x30}
    alert_rule_test:
      - {alertname: RedraftRebalancing, eval_time: 25m}
      - alertname: RedraftRebalancing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: The consumer group has not settled for half an hour.
              runbook_url: docs/guides/runbook.md#redraftrebalancing

  - name: RedraftRestarting. One restart is no alert.
    interval: 1m
    input_series:
      - {series: 'redraft_process_start_time_seconds{job="redraft", instance="a"}', values: 0x4 300x4 600x4 900x4}
      - {series: 'redraft_process_start_time_seconds{job="redraft-quiet", instance="a"}', values: 0x4 300x20}
    alert_rule_test:
      - {alertname: RedraftRestarting, eval_time: 12m}
      - alertname: RedraftRestarting
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: A worker keeps restarting.
              runbook_url: docs/guides/runbook.md#redraftrestarting

  - name: RedraftMemoryHigh
    interval: 1m
    input_series:
      - {series: 'redraft_process_resident_memory_bytes{job="redraft", instance="a"}', values: 3900000000x20}
      - {series: 'redraft_process_resident_memory_bytes{job="redraft-quiet", instance="a"}', values: 3000000000x20}
      - {series: 'redraft_process_resident_memory_bytes{job="redraft-quiet", instance="b"}', values: 3000000000x20}
      - {series: 'redraft_memory_limit_bytes{job="redraft", instance="a"}', values: 4294967296x20}
      - {series: 'redraft_memory_limit_bytes{job="redraft-quiet", instance="a"}', values: 4294967296x20}
    alert_rule_test:
      - {alertname: RedraftMemoryHigh, eval_time: 9m}
      - alertname: RedraftMemoryHigh
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: A worker uses over 85% of its memory limit.
              runbook_url: docs/guides/runbook.md#redraftmemoryhigh

  - name: RedraftModelsFull
    interval: 1m
    input_series:
      - {series: 'redraft_held_bytes{job="redraft", instance="a", use="models"}', values: 60x4 71x9}
      - {series: 'redraft_held_bytes{job="redraft", instance="a", use="waiting"}', values: 90x14}
      - {series: 'redraft_model_limit_bytes{job="redraft", instance="a"}', values: 100x14}
    alert_rule_test:
      - {alertname: RedraftModelsFull, eval_time: 4m}
      - alertname: RedraftModelsFull
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: redraft, severity: critical}
            exp_annotations:
              summary: The models fill their memory, so new tenants are refused. Ids may have been taken for tenants.
              runbook_url: docs/guides/runbook.md#redraftmodelsfull

  - name: RedraftModelsSetAside
    interval: 1m
    input_series:
      - {series: 'redraft_flagged_tenants{job="redraft", instance="a", state="set_aside"}', values: 0x4 2x4}
    alert_rule_test:
      - {alertname: RedraftModelsSetAside, eval_time: 4m}
      - alertname: RedraftModelsSetAside
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: A model has failed and is set aside, for 2 of the tenants.
              runbook_url: docs/guides/runbook.md#redraftmodelssetaside

  - name: RedraftStateLost. A loss before the first scrape fires, and ends after an hour.
    interval: 1m
    input_series:
      - {series: 'redraft_states_lost_total{job="redraft", instance="a"}', values: 1x90}
      - {series: 'redraft_process_start_time_seconds{job="redraft", instance="a"}', values: 0x90}
      - {series: 'redraft_states_lost_total{job="redraft-quiet", instance="a"}', values: 0x90}
      - {series: 'redraft_process_start_time_seconds{job="redraft-quiet", instance="a"}', values: 0x90}
    alert_rule_test:
      - {alertname: RedraftStateLost, eval_time: 70m}
      - alertname: RedraftStateLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: redraft, severity: critical}
            exp_annotations:
              summary: A task's state was gone, and its tenants started again from the configured model.
              runbook_url: docs/guides/runbook.md#redraftstatelost

  - name: RedraftStateLost. So does one in an old process.
    interval: 1m
    input_series:
      - {series: 'redraft_states_lost_total{job="redraft", instance="a"}', values: 0x70 1x20}
      - {series: 'redraft_process_start_time_seconds{job="redraft", instance="a"}', values: 0x90}
    alert_rule_test:
      - {alertname: RedraftStateLost, eval_time: 65m}
      - alertname: RedraftStateLost
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: redraft, severity: critical}
            exp_annotations:
              summary: A task's state was gone, and its tenants started again from the configured model.
              runbook_url: docs/guides/runbook.md#redraftstatelost

  - name: RedraftOffsetsLost. A loss before the first scrape fires, and ends after an hour.
    interval: 1m
    input_series:
      - {series: 'redraft_offsets_lost_total{job="redraft", instance="a", source="labels"}', values: 40x90}
      - {series: 'redraft_offsets_lost_total{job="redraft", instance="a", source="instances"}', values: 0x90}
      - {series: 'redraft_process_start_time_seconds{job="redraft", instance="a"}', values: 0x90}
    alert_rule_test:
      - {alertname: RedraftOffsetsLost, eval_time: 70m}
      - alertname: RedraftOffsetsLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: redraft, severity: critical, source: labels}
            exp_annotations:
              summary: Kafka deleted messages of the labels topic before they were read.
              runbook_url: docs/guides/runbook.md#redraftoffsetslost

  - name: RedraftOffsetsLost. So does one in an old process.
    interval: 1m
    input_series:
      - {series: 'redraft_offsets_lost_total{job="redraft", instance="a", source="labels"}', values: 0x70 9x20}
      - {series: 'redraft_process_start_time_seconds{job="redraft", instance="a"}', values: 0x90}
    alert_rule_test:
      - {alertname: RedraftOffsetsLost, eval_time: 65m}
      - alertname: RedraftOffsetsLost
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: redraft, severity: critical, source: labels}
            exp_annotations:
              summary: Kafka deleted messages of the labels topic before they were read.
              runbook_url: docs/guides/runbook.md#redraftoffsetslost

  - name: RedraftDeadLetters. Forwarded records do not dilute the share.
    interval: 1m
    input_series:
      - {series: 'redraft_messages_produced_total{job="redraft", instance="a", topic="dead-letters"}', values: 0+50x30}
      - {series: 'redraft_messages_consumed_total{job="redraft", instance="a", source="instances"}', values: 0+1000x30}
      - {series: 'redraft_messages_consumed_total{job="redraft", instance="a", source="inbox"}', values: 0+9000x30}
      - {series: 'redraft_messages_produced_total{job="redraft-quiet", instance="a", topic="dead-letters"}', values: 0+5x30}
      - {series: 'redraft_messages_consumed_total{job="redraft-quiet", instance="a", source="instances"}', values: 0+1000x30}
    alert_rule_test:
      - {alertname: RedraftDeadLetters, eval_time: 10m}
      - alertname: RedraftDeadLetters
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: 5% of messages are refused.
              runbook_url: docs/guides/runbook.md#redraftdeadletters

  - name: RedraftAssumingPaused
    interval: 1m
    input_series:
      - {series: 'redraft_assuming_paused{job="redraft", instance="a"}', values: 0 1x20}
      - {series: 'redraft_assuming_paused{job="redraft", instance="b"}', values: 0x20}
      - {series: 'redraft_assuming_paused{job="redraft-quiet", instance="a"}', values: 0x20}
    alert_rule_test:
      - {alertname: RedraftAssumingPaused, eval_time: 4m}
      - alertname: RedraftAssumingPaused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: The label feed is silent, so no labels are assumed and models do not learn.
              runbook_url: docs/guides/runbook.md#redraftassumingpaused

  - name: RedraftWaitingRoomShort. Two workers that are half full do not fit in one. Three fit in two.
    interval: 1m
    input_series:
      - {series: 'redraft_held_bytes{job="redraft", instance="a", use="waiting"}', values: 50x40}
      - {series: 'redraft_waiting_limit_bytes{job="redraft", instance="a"}', values: 100x40}
      - {series: 'redraft_held_bytes{job="redraft", instance="b", use="waiting"}', values: 50x40}
      - {series: 'redraft_waiting_limit_bytes{job="redraft", instance="b"}', values: 100x40}
      - {series: 'redraft_held_bytes{job="redraft-quiet", instance="a", use="waiting"}', values: 50x40}
      - {series: 'redraft_waiting_limit_bytes{job="redraft-quiet", instance="a"}', values: 100x40}
      - {series: 'redraft_held_bytes{job="redraft-quiet", instance="b", use="waiting"}', values: 50x40}
      - {series: 'redraft_waiting_limit_bytes{job="redraft-quiet", instance="b"}', values: 100x40}
      - {series: 'redraft_held_bytes{job="redraft-quiet", instance="c", use="waiting"}', values: 50x40}
      - {series: 'redraft_waiting_limit_bytes{job="redraft-quiet", instance="c"}', values: 100x40}
    alert_rule_test:
      - {alertname: RedraftWaitingRoomShort, eval_time: 25m}
      - alertname: RedraftWaitingRoomShort
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: Waiting records would nearly fill their memory if one worker went.
              runbook_url: docs/guides/runbook.md#redraftwaitingroomshort

  - name: RedraftRecordsOverflowing
    interval: 1m
    input_series:
      - {series: 'redraft_overflowed_total{job="redraft", instance="a"}', values: 0x5 30x40}
      - {series: 'redraft_overflowed_total{job="redraft-quiet", instance="a"}', values: 0x40}
    alert_rule_test:
      - {alertname: RedraftRecordsOverflowing, eval_time: 4m}
      - {alertname: RedraftRecordsOverflowing, eval_time: 30m}
      - alertname: RedraftRecordsOverflowing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: More records wait than fit in memory, so a sample is learned and counts are estimates.
              runbook_url: docs/guides/runbook.md#redraftrecordsoverflowing

  - name: RedraftLabelsUnmatched
    interval: 1m
    input_series:
      - {series: 'redraft_unmatched_total{job="redraft", instance="a"}', values: 0+20x90}
      - {series: 'redraft_messages_consumed_total{job="redraft", instance="a", source="labels"}', values: 0+100x90}
      - {series: 'redraft_unmatched_total{job="redraft-quiet", instance="a"}', values: 0+2x90}
      - {series: 'redraft_messages_consumed_total{job="redraft-quiet", instance="a", source="labels"}', values: 0+100x90}
    alert_rule_test:
      - {alertname: RedraftLabelsUnmatched, eval_time: 20m}
      - alertname: RedraftLabelsUnmatched
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: Over a tenth of late labels find no record.
              runbook_url: docs/guides/runbook.md#redraftlabelsunmatched

  - name: RedraftTenantsFellBack
    interval: 1m
    input_series:
      - {series: 'redraft_fallbacks_total{job="redraft", instance="a"}', values: 0x5 1x40}
      - {series: 'redraft_fallbacks_total{job="redraft-quiet", instance="a"}', values: 3x40}
    alert_rule_test:
      - {alertname: RedraftTenantsFellBack, eval_time: 30m}
      - alertname: RedraftTenantsFellBack
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: The guard has handed some tenant's verdicts back to the frozen rule.
              runbook_url: docs/guides/runbook.md#redrafttenantsfellback

  - name: RedraftTenantsWorse
    interval: 1m
    input_series:
      - {series: 'redraft_flagged_tenants{job="redraft", instance="a", state="worse"}', values: 2x70}
      - {series: 'redraft_flagged_tenants{job="redraft", instance="b", state="worse"}', values: 1x70}
      - {series: 'redraft_flagged_tenants{job="redraft-quiet", instance="a", state="frozen"}', values: 5x70}
      - {series: 'redraft_flagged_tenants{job="redraft-quiet", instance="a", state="worse"}', values: 1x20 0x50}
    alert_rule_test:
      - {alertname: RedraftTenantsWorse, eval_time: 50m}
      - alertname: RedraftTenantsWorse
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning}
            exp_annotations:
              summary: The frozen rule would do clearly better for 3 of the tenants.
              runbook_url: docs/guides/runbook.md#redrafttenantsworse

  - name: RedraftRuleMisfit. A field that another worker gets, or that comes at last, is only optional.
    interval: 1m
    input_series:
      - {series: 'redraft_rule_misfit{job="redraft", instance="a", field="ts", problem="type"}', values: 1x70}
      - {series: 'redraft_rule_misfit{job="redraft", instance="a", field="vat", problem="absent"}', values: 1x70}
      - {series: 'redraft_rule_misfit{job="redraft", instance="b", field="vat", problem="absent"}', values: 0x70}
      - {series: 'redraft_rule_misfit{job="redraft", instance="a", field="coupon", problem="absent"}', values: 1x50 0x20}
    alert_rule_test:
      - {alertname: RedraftRuleMisfit, eval_time: 55m}
      - alertname: RedraftRuleMisfit
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: redraft, severity: warning, field: ts, problem: type}
            exp_annotations:
              summary: A rule cannot use the field ts (type).
              runbook_url: docs/guides/runbook.md#redraftrulemisfit

  - name: RedraftRevisionsPending. A move between workers does not start the day again.
    interval: 1m
    input_series:
      - {series: 'redraft_tenant_pending{job="redraft", instance="a", tenant="acme"}', values: 1x600 stale}
      - {series: 'redraft_tenant_pending{job="redraft", instance="b", tenant="acme"}', values: _x603 1x900}
      - {series: 'redraft_tenant_pending{job="redraft-quiet", instance="a", tenant="acme"}', values: 0x1500}
    alert_rule_test:
      - {alertname: RedraftRevisionsPending, eval_time: 23h}
      - alertname: RedraftRevisionsPending
        eval_time: 25h
        exp_alerts:
          - exp_labels: {job: redraft, severity: info}
            exp_annotations:
              summary: Revisions have been waiting for approval for a day.
              runbook_url: docs/guides/runbook.md#redraftrevisionspending

  - name: RedraftDown, with no target at all
    alert_rule_test:
      - alertname: RedraftDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker answers Prometheus.
              runbook_url: docs/guides/runbook.md#redraftdown
