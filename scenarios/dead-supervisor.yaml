description: >-
  A supervisor stops for ten minutes. Its workers send their heartbeats straight to Nimbus, 11 s apart,
  so nothing moves unless the task timeout is shorter than that.
duration: 1h
seeds: 100
cluster: { nodes: 6, slots: 4 }
jobs:
  - { name: topology, workers: 12, protocol: storm }
faults:
  - { at: 5m, for: 10m, nodes: [node-1], crash: supervisor }
arms:
  defaults: {}
  hasty_nimbus: { timing: { task_timeout: 8s } }
expect:
  - defaults.reassignments.max == 0
  - defaults.downtime.max == 0s
  - hasty_nimbus.live_reassignments.min == 2
