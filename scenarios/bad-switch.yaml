description: >-
  A failing switch drops 30-50% of one rack's packets for two hours. The blacklist stops most of the
  restarts, but the job stays stalled for as long as any worker is left on that rack.
duration: 3h
seeds: 100
cluster: { racks: 4, nodes_per_rack: 5, slots: 4 }
jobs:
  - { name: wordcount, workers: 40, protocol: twister2, barrier_every: 1m }
faults:
  - { at: 5m, for: 2h, racks: [rack-1], loss: 30%..50% }
blacklist: { strategy: storm, tolerance_time: 5m, tolerance_count: 3, resume_time: 30m }
arms:
  none: { blacklist: { strategy: none } }
  blacklist: {}
expect:
  - blacklist.incomplete_time.mean < 0.5 * none.incomplete_time.mean
  - blacklist.downtime.mean < 0.9 * none.downtime.mean
  - blacklist.downtime.mean > 2 * blacklist.incomplete_time.mean
