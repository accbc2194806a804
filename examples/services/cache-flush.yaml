# A database that carries only the cache's misses.
# Does it survive a flush, or half the TTL, and does single flight help?
version: 1

pools:
  db: {workers: 14}

caches:
  products: {keys: 5000, zipf: 1, ttl: 60s}

operations:
  product:
    steps:
      - work: 1ms
      - cache: products
        miss: query
  query:
    pool: db
    steps:
      - wait: exp:100ms

traffic:
  users: {rate: 1000/s, call: product}

changes:
  - {at: 60s, flush: products}
