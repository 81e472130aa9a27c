# Imported from nimbus-default-1.log.
# Read 489 lines: used 205, passed over 182 on other matters, and skipped 102 strange ones, such as stack traces.
# Time 0 is 2027-01-02 13:50:57.386 on the log's clock.
#
# Timeline:
#   2027-01-02 13:52:57          2m  demo worker 1 dead on node4:6740
#   2027-01-02 13:52:57          2m  demo worker 1 moved from node4 to node6:6760
#   2027-01-02 13:53:03       2m 6s  node4 could not be sent its assignment
#   2027-01-02 13:53:37      2m 40s  demo worker 0 dead on node2:6720
#   2027-01-02 13:53:37      2m 40s  demo worker 0 moved from node2 to node4:6740
#   2027-01-02 13:53:37      2m 40s  node2 absent
#   2027-01-02 13:53:42      2m 45s  node4 could not be sent its assignment
#   2027-01-02 13:53:57          3m  node4 absent
#   2027-01-02 13:54:07      3m 10s  node6 absent
#   2027-01-02 13:54:07      3m 10s  node4 banned
#   2027-01-02 13:54:38      3m 41s  node4 back
#   2027-01-02 13:54:58       4m 1s  demo worker 1 dead on node6:6760
#   2027-01-02 13:54:58       4m 1s  node6 banned
#   2027-01-02 13:54:58       4m 1s  demo worker 1 moved from node6 to node2:6720
#   2027-01-02 13:55:03       4m 6s  node6 could not be sent its assignment
#   2027-01-02 13:55:48      4m 51s  node2 absent
#   2027-01-02 13:55:48      4m 51s  node2 banned
#   2027-01-02 13:56:38      5m 41s  demo worker 0 dead on node4:6740
#   2027-01-02 13:56:38      5m 41s  node4 absent
#   2027-01-02 13:56:38      5m 41s  demo worker 0 moved from node4 to node3:6731
#   2027-01-02 13:56:58       6m 1s  demo worker 1 dead on node2:6720
#   2027-01-02 13:56:58       6m 1s  node6 absent
#   2027-01-02 13:56:58       6m 1s  node2 back
#   2027-01-02 13:56:58       6m 1s  demo worker 1 moved from node2 to node5:6751
#   2027-01-02 13:57:48      6m 51s  node6 back
#   2027-01-02 13:58:38      7m 42s  node6 absent
#   2027-01-02 13:58:48      7m 52s  node2 absent
#   2027-01-02 13:58:58       8m 2s  node2 back
#   2027-01-02 13:58:58       8m 2s  node6 back
#   2027-01-02 13:59:39      8m 42s  node4 back
#   2027-01-02 14:00:59      10m 2s  node6 absent
#   2027-01-02 14:01:09     10m 12s  node6 back
#   2027-01-02 14:01:29     10m 32s  node2 absent
#   2027-01-02 14:01:59      11m 2s  node4 absent
#   2027-01-02 14:02:09     11m 12s  node2 back
#   2027-01-02 14:02:29     11m 32s  node4 back
#   2027-01-02 14:04:09     13m 12s  node6 absent
#   2027-01-02 14:04:19     13m 22s  node2 absent
#   2027-01-02 14:04:29     13m 32s  node2 back
#   2027-01-02 14:04:59      14m 2s  node6 back
#   2027-01-02 14:05:59      15m 2s  node6 absent
#   2027-01-02 14:06:09     15m 13s  node6 back
#
# Diagnosis:
# - Packet loss on node2, node4, node6. The log shows absences (14), failed sends (3) and hosts
#   that lost all their workers (2). The loss is 40%..70%. Simulated runs agree with the
#   reassignments (5), bans (3) and absences (at least 14) of the first 13m 43s.
#
# Convergence: 4m 41s from the fault's start, and then no worker died for 10m.
#
# A Nimbus log cannot show the loss itself, when it began and ended, when a worker stopped or came
# up, how much a topology processed, or most absences of a supervisor that is not banned.
#
# Assumed:
# - The cluster has no other nodes; --nodes or --hosts can add them.
# - All hosts are in one rack; --hosts can give their racks.
# - There are no topologies but those with an assignment in the log.
# - Each fault lasts as long as its symptoms. It may have begun earlier and ended later.
# - Each worker sends 1MB/s to the others. That is a guess, and it decides how much a lossy node
#   slows a topology. Put yours under `traffic`.
#
# Warnings:
# - Nimbus logged other values than storm.yaml has for storm.scheduler; the file's are used, so
#   the cause may be misjudged

format: 1
description: "The incident of 2027-01-02 13:52:57, as Nimbus logged it."
duration: 35m 13s
seeds: 100

cluster:
  hosts:
    - { name: node1, slots: 2 }
    - { name: node2, slots: 2 }
    - { name: node3, slots: 2 }
    - { name: node4, slots: 2 }
    - { name: node5, slots: 2 }
    - { name: node6, slots: 2 }

jobs:
  - name: demo
    workers: 5
    protocol: storm
    placement: [node2, node4, node3, node5, node1]

# Relative to this scenario, so save it in the folder that it was imported from.
storm_yaml: storm.yaml

faults:
  - at: 1m 30s
    for: 13m 43s
    nodes: [node2, node4, node6]
    loss: 40%..70%

# What the log shows. `flapsim run` puts these beside the simulated range.
observed:
  reassignments: 5
  bans: 3
  incomplete_time: 4m 11s
  convergence: 4m 41s
