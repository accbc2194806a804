# The pods are spread over three zones, and one zone goes away.
# How many pods meet the target without it, and what do they cost?
version: 1

pools:
  api: {workers: 4, replicas: 9, cost: 35/month}

operations:
  page:
    pool: api
    steps:
      - wait: lognormal:mean=60ms,sigma=0.5

traffic:
  users: {rate: 400/s, call: page}

changes:
  - {at: 1m, crash: api, replicas: 33%}
