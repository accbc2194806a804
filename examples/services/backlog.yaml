# The consumers of a queue are down for half an hour.
# When has the queue drained?
version: 1

pools:
  consumers: {workers: 1, replicas: 6, shared-queue: true}

operations:
  job:
    pool: consumers
    steps:
      - wait: exp:100ms

traffic:
  producers: {rate: 30/s, call: job}

changes:
  - {at: 5m, until: 35m, crash: consumers}
