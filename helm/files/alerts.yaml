# RELEASE becomes the labels of this release's series. An alert is left out unless its `part`
# (the worker, if absent) runs with at least `replicas` (1, if absent).
# Each has a paragraph in docs/operate/runbook.md.

MoorageNoLockHolder:
  expr: absent(moorage_lock_held{RELEASE} == 1)
  for: 1m
  severity: critical
  summary: No worker holds the lock, so no VM is being placed.

MoorageDecisionsFailing:
  expr: sum by (outcome, cause) (rate(moorage_decisions_total{RELEASE,outcome=~"failed|expired"}[5m])) > 0
  for: 5m
  severity: critical
  summary: Requests are answered {{ $labels.outcome }}, with the cause {{ $labels.cause }}.

MoorageOverbookingRefused:
  expr: sum(increase(moorage_overbookings_refused_total{RELEASE}[30m])) > 0
  for: 0m
  severity: critical
  summary: A pipeline chose a host without room, and the check at commit refused it.

MoorageSourceFailing:
  expr: max by (source) (moorage_source_failing{RELEASE,component="worker",source!~"prometheus:.*"}) == 1
  for: 5m
  severity: critical
  summary: The source {{ $labels.source }} cannot be read, and its last good state is ageing.

MoorageTelemetryFailing:
  expr: max by (source) (moorage_source_failing{RELEASE,component="worker",source=~"prometheus:.*"}) == 1
  for: 15m
  severity: warning
  summary: The records of {{ $labels.source }} cannot be read, so hosts may be weighed without them.

MoorageQueueBacklog:
  expr: max by (queue) (moorage_queue_messages{RELEASE,queue!="moorage.dead"}) > 1000
  for: 5m
  severity: critical
  summary: '{{ $value | humanize }} messages wait in {{ $labels.queue }}.'

MoorageBrokerAlarm:
  expr: max(moorage_broker_blocked{RELEASE}) == 1
  for: 1m
  severity: critical
  summary: RabbitMQ has a memory or disk alarm and takes no messages, so no VM is being placed.

MoorageNotReady:
  expr: max by (component) (avg_over_time(moorage_ready{RELEASE}[2m])) < 0.5
  for: 3m
  severity: critical
  summary: No {{ $labels.component }} process is ready. Its /readyz says why.

MoorageWebDown:
  part: web
  expr: absent(up{RELEASE,component="web"} == 1)
  for: 2m
  severity: critical
  summary: No web process answers, so Nova's hook and LIQUID are down.

MoorageHookBypassed:
  part: web
  expr: >-
    sum by (outcome) (rate(
    moorage_hook_calls_total{RELEASE,mode="enforce",outcome=~"no_answer|failed|expired|rejected"}[5m]
    )) > 0
  for: 5m
  severity: critical
  summary: Nova places VMs in its own order, as the hook's calls end in {{ $labels.outcome }}.

MoorageNoStandby:
  replicas: 2
  expr: count(up{RELEASE,component="worker"} == 1) == 1
  for: 15m
  severity: warning
  summary: One worker is left, and nothing would take over from it.

MoorageLockFlapping:
  expr: max(changes(moorage_lock_epoch{RELEASE}[15m])) > 5
  for: 1m
  severity: warning
  summary: The lock was taken {{ $value }} times in 15 minutes.

MoorageSlowAnswers:
  expr: histogram_quantile(0.99, sum by (le) (rate(moorage_answer_seconds_bucket{RELEASE}[5m]))) > 1
  for: 10m
  severity: warning
  summary: One message in a hundred waits {{ $value | humanizeDuration }} or more for its answer.

MoorageManyRefusals:
  expr: >-
    sum(rate(moorage_decisions_total{RELEASE,outcome="no_host"}[15m]))
    / sum(rate(moorage_decisions_total{RELEASE}[15m])) > 0.2
  for: 15m
  severity: warning
  summary: '{{ $value | humanizePercentage }} of requests find no host.'

MoorageMalformedObjects:
  expr: max by (source) (moorage_unreadable_objects{RELEASE}) > 0
  for: 10m
  severity: warning
  summary: '{{ $value }} objects of {{ $labels.source }} are malformed, and older versions serve.'

MoorageDeadLetters:
  expr: max(delta(moorage_queue_messages{RELEASE,queue="moorage.dead"}[30m])) > 0
  for: 1m
  severity: warning
  summary: Messages were set aside in moorage.dead.

MoorageWrongClock:
  expr: sum(increase(moorage_future_events_total{RELEASE}[15m])) > 0
  for: 1m
  severity: warning
  summary: Events are dated in the future, so a sender's clock or the database's is wrong.

MoorageResultsUnpublished:
  expr: max(moorage_unpublished_results{RELEASE}) > 1000
  for: 10m
  severity: warning
  summary: '{{ $value | humanize }} committed results have not reached subscribers.'

MooragePartRestarting:
  expr: sum by (component, part) (rate(moorage_faults_total{RELEASE}[5m])) > 0.05
  for: 10m
  severity: warning
  summary: In {{ $labels.component }}, {{ $labels.part }} keeps starting over after faults.

MoorageControllersDown:
  part: controllers
  expr: absent(up{RELEASE,component="controllers"} == 1)
  for: 10m
  severity: warning
  summary: No controllers run, so failover cover and capacity reports are going stale.

MoorageHostOversubscribed:
  part: controllers
  expr: max by (host) (moorage_committed_resource_host_oversubscribed{RELEASE}) > 0
  for: 20m
  severity: warning
  summary: More is promised on {{ $labels.host }} than it has.

MoorageCapacityUnready:
  part: controllers
  expr: max by (flavor_group, az) (moorage_committed_resource_capacity_ready{RELEASE}) == 0
  for: 15m
  severity: warning
  summary: The capacity of {{ $labels.flavor_group }} in {{ $labels.az }} is not known.

MoorageFailoverCoverLacking:
  part: controllers
  expr: max(moorage_failover_vms{RELEASE,cover="lacking"}) > 0
  for: 30m
  severity: warning
  summary: '{{ $value }} VMs lack room to evacuate into.'

MooragePlanStopped:
  part: controllers
  expr: max(moorage_plans_stopped{RELEASE}) > 0
  for: 5m
  severity: warning
  summary: A drain or a rebalancing has stopped itself, and waits for an operator.

MoorageLimesSyncFailing:
  part: controllers
  expr: sum(increase(moorage_faults_total{RELEASE,part="limes"}[15m])) > 0
  for: 20m
  severity: warning
  summary: Commitments cannot be compared with Limes' list.

MoorageMirrorBehind:
  part: mirror
  expr: >-
    absent(up{RELEASE,component="mirror"} == 1)
    or max(moorage_mirror_pending{RELEASE}) > 100
    or max(moorage_mirror_refused{RELEASE}) > 0
  for: 15m
  severity: warning
  summary: What kubectl shows is behind the ledger. Placement is not affected.
