blacklist.scheduler.strategy: org.apache.storm.scheduler.blacklist.strategies.RasBlacklistStrategy
blacklist.scheduler.tolerance.count: 2
nimbus.task.timeout.secs: 20
supervisor.slots.ports: [6700, 6701, 6702]
