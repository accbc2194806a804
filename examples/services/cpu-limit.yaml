# The pods use under half of their CPU limit, and yet the tail is long.
# Is the limit the cause?
version: 1

pools:
  api: {workers: 16, replicas: 4, cores: 8, cpu-request: 250m, cpu-limit: 500m}

operations:
  page:
    pool: api
    steps:
      - work: lognormal:mean=15ms,sigma=0.8
      - wait: exp:10ms

traffic:
  users: {rate: 60/s, call: page}
