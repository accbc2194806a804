# Every web worker is busy. Is the cause the workers, the connection pool or the database?
version: 1

pools:
  web: {workers: 16, replicas: 2}
  connections: {workers: 2, per: web}  # each web replica has its own
  database: {cores: 8}

operations:
  request:
    pool: web
    steps:
      - work: 5ms
      - call: transaction
  transaction:  # holds its connection between the queries too
    pool: connections
    steps:
      - call: query
      - wait: exp:10ms
      - call: query
  query:
    pool: database
    steps:
      - work: exp:8ms

traffic:
  users: {clients: 200, think: exp:1s, call: request}
