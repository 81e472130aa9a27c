description: >-
  A real six-node Storm 2.8.8 cluster, recorded with three nodes at 50% loss for 15 minutes.
  The loss starts at 1m; docs/measurements.md compares the recordings with these runs.
duration: 17m
seeds: 200
stable_for: 50s
cluster:
  slots: 2
  hosts: [{ name: node1 }, { name: node2 }, { name: node3 }, { name: node4 }, { name: node5 }, { name: node6 }]
jobs:
  # The real topology was assigned 43 s and 69 s before the loss, so its launch grace still ran.
  # Its loss spared the traffic between workers.
  - { name: lab, workers: 5, protocol: storm, traffic: 0, jar: 7KB, submit_at: 0s, placement: [node2, node4, node3, node5, node1] }
faults:
  - { at: 1m, for: 15m, nodes: [node2, node4, node6], loss: 50% }
# A JVM took 3-20 s to start there, and 11 s at the median. A supervisor was started 5 s after it exited.
timing: { worker_start: 3s..20s, supervisor_restart: 16s }
expect:
  - blacklist.reassignments.mean < 0.7 * none.reassignments.mean
