# Three layers each retry twice, so one request can become 27 queries.
# What does a ten-second outage do, and does a retry budget or a breaker save the service?
version: 1

pools:
  gateway: {workers: 400}
  api: {workers: 200}
  db: {workers: 8}

operations:
  page:
    pool: gateway
    steps:
      - work: 1ms
      - {call: lookup, timeout: 1s, retries: 2}
  lookup:
    pool: api
    steps:
      - work: 2ms
      - {call: query, timeout: 300ms, retries: 2}
  query:
    pool: db
    steps:
      - wait: exp:25ms

traffic:
  users: {rate: 150/s, call: page, timeout: 3s, retries: 2}

changes:
  - {at: 60s, until: 70s, outage: db}
