description: >-
  A worker hangs. Its supervisor goes on reporting its last heartbeat, kills it after 30 s and starts it
  again in place. Nimbus moves it only if that start outlasts the task timeout.
duration: 30m
seeds: 100
cluster: { nodes: 4, slots: 4 }
jobs:
  - { name: topology, workers: 1, protocol: storm }
faults:
  - { at: 5m..6m, for: 35s, job: topology, pause: true }
arms:
  quick_start: {}
  slow_start: { timing: { worker_start: 45s } }
expect:
  - quick_start.reassignments.max == 0
  - quick_start.restarts.min == 1
  - slow_start.reassignments.min == 1
