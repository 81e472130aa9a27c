description: >-
  At 30% loss supervisors hardly ever vanish, and workers fail too seldom for three strikes, so the
  job is stalled for the whole hour, with or without the blacklist.
duration: 2h
seeds: 100
cluster: { racks: 4, nodes_per_rack: 5, slots: 4 }
jobs:
  - { name: wordcount, workers: 40 }
faults:
  - { at: 5m, for: 1h, racks: [rack-1], loss: 30% }
expect:
  - blacklist.downtime.mean > 0.9 * none.downtime.mean
  - blacklist.lost_throughput.mean > 55m
  - none.supervisor_expiries.mean < 2
