description: >-
  A real six-node Storm 2.8.8 cluster that passed 300 tuples a second, with three nodes at 40% loss.
  While a worker sits on one of them the topology gets little done, whatever Nimbus believes.
duration: 15m
seeds: 200
stable_for: 50s
cluster:
  slots: 2
  hosts: [{ name: node1 }, { name: node2 }, { name: node3 }, { name: node4 }, { name: node5 }, { name: node6 }]
jobs:
  # The real topology was assigned 60 s before the loss, so its launch grace still ran.
  - name: lab
    workers: 5
    protocol: storm
    submit_at: 0s
    placement: [node2, node4, node3, node5, node1]
    # Each worker's 60 tuples a second make two hops and four acks, and a fifth of those stay local.
    traffic: 102KB/s
    jar: 7KB
    tuple_size: 1KB
    max_pending: 1000
    shuffle: even
faults:
  - { at: 1m, for: 10m, nodes: [node2, node4, node6], loss: 40% }
# A JVM took 3-20 s to start there, and 11 s at the median. A supervisor was started 5 s after it exited.
timing: { worker_start: 3s..20s, supervisor_restart: 16s }
arms:
  none: { blacklist: { strategy: none } }
  blacklist: {}
  first_strike: { blacklist: { tolerance_count: 1 } }
expect:
  - none.downtime.mean > 1.2 * none.incomplete_time.mean
  - first_strike.lost_throughput.mean < blacklist.lost_throughput.mean
