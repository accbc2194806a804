# One replica of three hangs for a minute.
# How many requests fail before the health check takes it out?
version: 1

pools:
  api:
    workers: 4
    replicas: 3
    health: {every: 2s, timeout: 2s, fall: 3, rise: 2}

operations:
  page:
    pool: api
    steps:
      - wait: lognormal:mean=80ms,sigma=0.5

traffic:
  users: {rate: 60/s, call: page, timeout: 2s}

changes:
  - {at: 1m, until: 2m, hang: api, replicas: 1}
