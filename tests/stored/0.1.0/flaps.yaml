duration: 1h
seeds: 10
stable_for: 5m
cluster: { racks: 3, nodes_per_rack: 2 }
jobs: [{ name: job, workers: 8 }]
faults: [{ at: 1m, for: 30m, racks: [rack-1], loss: 30%..50% }]
