# Prometheus can load this file as it is. The chart narrows the job selector to one release.
groups:
  - name: redraft-workers
    rules:
      - alert: RedraftDown
        expr: max by (namespace, job) (up{job=~".*redraft.*"}) == 0 or absent(up{job=~".*redraft.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker answers Prometheus.
          runbook_url: docs/guides/runbook.md#redraftdown

      - alert: RedraftKafkaUnreachable
        expr: min by (namespace, job) (redraft_kafka_reachable{job=~".*redraft.*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker cannot reach Kafka.
          runbook_url: docs/guides/runbook.md#redraftkafkaunreachable

      - alert: RedraftTasksNotRunning
        expr: |
          max by (namespace, job) (redraft_deployment_tasks{job=~".*redraft.*"})
            - sum by (namespace, job) (redraft_tasks{job=~".*redraft.*", state="running"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Nobody runs {{ $value }} of the tasks, so their tenants get no predictions.
          runbook_url: docs/guides/runbook.md#redrafttasksnotrunning

      - alert: RedraftLagging
        expr: |
          sum by (namespace, job, source) (redraft_lag_offsets{job=~".*redraft.*"}) > 100
            > 60 * sum by (namespace, job, source) (rate(redraft_messages_consumed_total{job=~".*redraft.*"}[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.source }} topic holds over a minute of unread work.
          runbook_url: docs/guides/runbook.md#redraftlagging

      - alert: RedraftTasksFailing
        expr: sum by (namespace, job) (increase(redraft_task_failures_total{job=~".*redraft.*"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Tasks keep being dropped and restored.
          runbook_url: docs/guides/runbook.md#redrafttasksfailing

      - alert: RedraftRebalancing
        expr: max by (namespace, job) (increase(redraft_rebalances_total{job=~".*redraft.*"}[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The consumer group has not settled for half an hour.
          runbook_url: docs/guides/runbook.md#redraftrebalancing

      - alert: RedraftRestarting
        expr: max by (namespace, job) (changes(redraft_process_start_time_seconds{job=~".*redraft.*"}[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: A worker keeps restarting.
          runbook_url: docs/guides/runbook.md#redraftrestarting

      - alert: RedraftMemoryHigh
        expr: |
          max by (namespace, job) (
            redraft_process_resident_memory_bytes{job=~".*redraft.*"} / redraft_memory_limit_bytes{job=~".*redraft.*"}
          ) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A worker uses over 85% of its memory limit.
          runbook_url: docs/guides/runbook.md#redraftmemoryhigh

      - alert: RedraftModelsFull
        expr: |
          max by (namespace, job) (
            redraft_held_bytes{job=~".*redraft.*", use="models"} / ignoring (use) redraft_model_limit_bytes{job=~".*redraft.*"}
          ) >= 0.7
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The models fill their memory, so new tenants are refused. Ids may have been taken for tenants.
          runbook_url: docs/guides/runbook.md#redraftmodelsfull

      - alert: RedraftModelsSetAside
        expr: sum by (namespace, job) (redraft_flagged_tenants{job=~".*redraft.*", state="set_aside"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A model has failed and is set aside, for {{ $value }} of the tenants.
          runbook_url: docs/guides/runbook.md#redraftmodelssetaside

  # A loss is found at start-up, often before the first scrape. So a young series that is not zero fires too.
  - name: redraft-data
    rules:
      - alert: RedraftStateLost
        expr: |
          sum by (namespace, job) (
            increase(redraft_states_lost_total{job=~".*redraft.*"}[1h]) > 0
            or redraft_states_lost_total{job=~".*redraft.*"} > 0 and time() - redraft_process_start_time_seconds{job=~".*redraft.*"} < 3600
          )
        labels: {severity: critical}
        annotations:
          summary: A task's state was gone, and its tenants started again from the configured model.
          runbook_url: docs/guides/runbook.md#redraftstatelost

      - alert: RedraftOffsetsLost
        expr: |
          sum by (namespace, job, source) (
            increase(redraft_offsets_lost_total{job=~".*redraft.*"}[1h]) > 0
            or redraft_offsets_lost_total{job=~".*redraft.*"} > 0
              and ignoring (source) time() - redraft_process_start_time_seconds{job=~".*redraft.*"} < 3600
          )
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted messages of the {{ $labels.source }} topic before they were read.
          runbook_url: docs/guides/runbook.md#redraftoffsetslost

      - alert: RedraftDeadLetters
        expr: |
          sum by (namespace, job) (rate(redraft_messages_produced_total{job=~".*redraft.*", topic="dead-letters"}[10m]))
            / sum by (namespace, job) (rate(redraft_messages_consumed_total{job=~".*redraft.*", source!="inbox"}[10m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of messages are refused."
          runbook_url: docs/guides/runbook.md#redraftdeadletters

  - name: redraft-learning
    rules:
      - alert: RedraftAssumingPaused
        expr: max by (namespace, job) (redraft_assuming_paused{job=~".*redraft.*"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The label feed is silent, so no labels are assumed and models do not learn.
          runbook_url: docs/guides/runbook.md#redraftassumingpaused

      - alert: RedraftWaitingRoomShort
        expr: |
          sum by (namespace, job) (redraft_held_bytes{job=~".*redraft.*", use="waiting"})
            > 0.8 * max by (namespace, job) (redraft_waiting_limit_bytes{job=~".*redraft.*"})
                  * clamp_min(count by (namespace, job) (redraft_waiting_limit_bytes{job=~".*redraft.*"}) - 1, 1)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Waiting records would nearly fill their memory if one worker went.
          runbook_url: docs/guides/runbook.md#redraftwaitingroomshort

      - alert: RedraftRecordsOverflowing
        expr: sum by (namespace, job) (increase(redraft_overflowed_total{job=~".*redraft.*"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: More records wait than fit in memory, so a sample is learned and counts are estimates.
          runbook_url: docs/guides/runbook.md#redraftrecordsoverflowing

      - alert: RedraftLabelsUnmatched
        expr: |
          sum by (namespace, job) (increase(redraft_unmatched_total{job=~".*redraft.*"}[1h])) > 10
            > 0.1 * sum by (namespace, job) (increase(redraft_messages_consumed_total{job=~".*redraft.*", source="labels"}[1h]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of late labels find no record.
          runbook_url: docs/guides/runbook.md#redraftlabelsunmatched

      - alert: RedraftRuleMisfit
        expr: min by (namespace, job, field, problem) (redraft_rule_misfit{job=~".*redraft.*"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'A rule cannot use the field {{ $labels.field }} ({{ $labels.problem }}).'
          runbook_url: docs/guides/runbook.md#redraftrulemisfit

      - alert: RedraftTenantsFellBack
        expr: sum by (namespace, job) (increase(redraft_fallbacks_total{job=~".*redraft.*"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The guard has handed some tenant's verdicts back to the frozen rule.
          runbook_url: docs/guides/runbook.md#redrafttenantsfellback

      - alert: RedraftTenantsWorse
        expr: sum by (namespace, job) (redraft_flagged_tenants{job=~".*redraft.*", state="worse"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The frozen rule would do clearly better for {{ $value }} of the tenants.
          runbook_url: docs/guides/runbook.md#redrafttenantsworse

      - alert: RedraftRevisionsPending
        expr: sum by (namespace, job) (max_over_time(redraft_tenant_pending{job=~".*redraft.*"}[10m])) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Revisions have been waiting for approval for a day.
          runbook_url: docs/guides/runbook.md#redraftrevisionspending
