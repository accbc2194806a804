# The shop of shop.yaml after a pull request, in which an item's page also queries its reviews.
# Does it still meet the target?
version: 1

pools:
  web: {workers: 6, replicas: 2}
  db: {workers: 4, max-wait: 2s}

caches:
  items: {keys: 100000, zipf: 0.9, ttl: 60s, max-entries: 20000}

operations:
  item:
    pool: web
    steps:
      - work: 10ms
      - cache: items
        miss: query
      - call: query  # the reviews
  orders:
    pool: web
    steps:
      - work: 10ms
      - {call: query, times: 3, timeout: 500ms, retries: 1}
      - parallel: [price, stock]
  query:
    pool: db
    steps:
      - wait: lognormal:mean=30ms,sigma=0.5
  price: {steps: [wait: exp:40ms]}
  stock: {steps: [wait: file:stock.csv]}

traffic:
  users:
    rate: 58/s
    mix: {item: 85%, orders: 15%}
