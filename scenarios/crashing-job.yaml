description: >-
  A broken topology whose JVMs die before their first heartbeat gets sound supervisors banned, unless
  bad slots are ignored. One whose own code throws has beaten by then, and is only restarted in place.
duration: 2h
seeds: 100
cluster: { racks: 2, nodes_per_rack: 5, slots: 4 }
jobs:
  - { name: sound, workers: 12, protocol: storm }
  - { name: broken, workers: 10, protocol: storm }
faults:
  - { at: 5m, for: 1h, job: broken, crash: worker }
arms:
  none: { blacklist: { strategy: none } }
  blacklist: {}
  ignore_slots: { blacklist: { bad_slots: ignore } }
  code_throws:
    faults: [{ at: 5m, every: 15s, until: 65m, job: broken, crash: worker }]
expect:
  - blacklist.healthy_bans.min >= 3
  - blacklist.downtime.mean >= 0.99 * none.downtime.mean
  - ignore_slots.bans.max == 0
  - code_throws.reassignments.max == 0
  - code_throws.bans.max == 0
