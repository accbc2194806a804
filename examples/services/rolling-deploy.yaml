# A rolling deploy replaces eight pods, each of which has a cache of its own.
# What does it do to p99?
version: 1

pools:
  api: {workers: 4, replicas: 8, startup: 30s}
  db: {workers: 8}

caches:
  products: {keys: 2000, zipf: 0.9, per: api}

operations:
  page:
    pool: api
    steps:
      - wait: lognormal:mean=40ms,sigma=0.5
      - cache: products
        miss: query
  query:
    pool: db
    steps:
      - wait: exp:30ms

traffic:
  users: {rate: 480/s, call: page}

changes:
  - {at: 2m, rollout: api, surge: 25%, unavailable: 25%}
