duration: 30m
seeds: 10
stable_for: 2m
storm_yaml: storm.yaml
cluster:
  hosts:
    - { name: web, count: 4, rack: front }
    - { name: db.example.org, rack: back, cpu: 30, supervisors: 2 }
    - { name: "007", rack: back, joins_at: 90s }
jobs:
  - { name: clicks, count: 2, workers: 3, placement: [web-1, db.example.org] }
  - { name: batch, workers: 2, barrier_every: 20s }
faults:
  - { at: 1m..2m, for: 10m, nodes: [web-1, web-2], loss: 33.3333333333%..57% }
  - { at: 15m, for: 2m, racks: [back], crash: node }
  - { at: 20m, job: clicks, crash: worker }
arms:
  none: { blacklist: { strategy: none } }
  blacklist: {}
gate: { arms: [none, blacklist] }
