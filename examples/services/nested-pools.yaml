# A transaction holds one connection while it takes a second, to write an audit record.
# Can these nested pools deadlock?
version: 1

pools:
  web: {workers: 8}
  connections: {workers: 8}

operations:
  checkout:
    pool: web
    steps:
      - work: 2ms
      - call: transaction
  transaction:
    pool: connections
    steps:
      - wait: exp:20ms
      - call: audit
  audit:
    pool: connections
    steps:
      - wait: exp:5ms

traffic:
  users: {rate: 80/s, call: checkout}
