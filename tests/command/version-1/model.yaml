# Version 1 of the model file, which every later release must read with the same meaning.
# NEVER EDIT THIS FOLDER. It uses every field, in small services whose figures follow by arithmetic;
# test_service_model.py has them.
version: 1

pools:
  plain: &two {workers: 2}
  one-core: {<<: *two, cores: 1}
  spread: {workers: 1, replicas: 4, balance: round-robin}
  inner: {workers: 1, per: spread}
  scattered: {workers: 1, replicas: 2, balance: random}
  levelled: {workers: 1, replicas: 2, balance: least-busy}
  paired: {workers: 1, replicas: 2, balance: two-choices}
  no-room: {workers: 1, queue: 0}
  impatient: {workers: 1, max-wait: 50ms}
  newest-first: {workers: 1, lifo: true, drop-abandoned: true, max-wait: 1s}
  dropping: {workers: 1, drop-abandoned: true}
  metered: {workers: unlimited, rate: 5/s, burst: 1}
  loop: {workers: 1, nonblocking: true}
  crowded: {slowdown: {contention: 50%, coherency: 25%}}
  struck: {queue: 0}
  slowed: {}

caches:
  brief: {keys: 1, ttl: 950ms}
  jittered: {keys: 1, ttl: 2s, ttl-jitter: 100%}
  small: {keys: 100, zipf: 0, max-entries: 25}
  skewed: {keys: 1000, zipf: 10, max-entries: 1}
  shared-loads: {keys: 1, ttl: 450ms, single-flight: true}
  local: {keys: 1, per: spread, start: cold}
  flushed: {keys: 1, start: warm}

operations:
  serve: {pool: plain, steps: [work: 10ms, wait: 20ms]}
  compute: {pool: one-core, steps: [work: 10ms]}
  two-at-once: {steps: [parallel: [compute, compute]]}
  outer: {pool: spread, steps: [cache: local, call: nested]}
  nested: {pool: inner, steps: [wait: 350ms]}
  scatter: {pool: scattered, steps: [wait: 150ms]}
  level: {pool: levelled, steps: [wait: 150ms]}
  pair: {pool: paired, steps: [wait: 150ms]}
  refuse: {pool: no-room, steps: [wait: 150ms]}
  expire: {pool: impatient, steps: [wait: 390ms]}
  stack: {pool: newest-first, steps: [wait: 190ms]}
  drop: {pool: dropping, steps: [wait: 190ms]}
  meter: {pool: metered, steps: [wait: 1ms]}
  overlap: {pool: loop, steps: [work: 1ms, wait: 999ms]}
  crowd: {pool: crowded, steps: [work: 10ms]}
  two-in-a-crowd: {steps: [parallel: [crowd, crowd]]}
  strike: {pool: struck, steps: [wait: 1ms]}
  crawl: {pool: slowed, steps: [wait: 10ms]}

  exponential: {steps: [wait: exp:20ms]}
  uniform: {steps: [wait: uniform:10ms..30ms]}
  lognormal: {steps: [wait: "lognormal:mean=20ms,sigma=0.5"]}
  sampled: {steps: [wait: file:times.csv]}

  repeated: {steps: [wait: 1ms]}
  sometimes: {steps: []}
  heads: {steps: []}
  tails: {steps: []}
  calls:
    steps:
      - {call: repeated, times: 3}
      - {call: sometimes, chance: 25%}
      - one-of: [{call: heads, chance: 80%}, {call: tails, chance: 20%}]

  retried: {steps: [wait: 1s]}
  budgeted: {steps: [wait: 1s]}
  broken: {steps: [wait: 1s]}
  shaken: {steps: [wait: 1s]}
  retrying: {steps: [{call: retried, timeout: 10ms, retries: 2, backoff: 5ms, optional: true}]}
  jittering:
    steps: [{call: shaken, timeout: 10ms, retries: 1, backoff: 20ms, jitter: 100%, optional: true}]
  budgeting: {steps: [{call: budgeted, timeout: 10ms, retries: 2, retry-budget: 50%}]}
  breaking: {steps: [{call: broken, timeout: 10ms, breaker: {failures: 50%, window: 4, pause: 950ms}}]}

  load: {steps: [wait: 480ms]}
  read: {steps: [cache: brief, cache: jittered, cache: flushed]}
  read-often: {steps: [cache: small, cache: skewed]}
  read-through: {steps: [{cache: shared-loads, miss: load}]}

  think-between: {steps: [wait: 100ms]}
  cart: {routes: ["GET /cart/{id}"], steps: []}
  other: {steps: []}
  grown: {steps: []}

traffic:
  serve: {<<: &ten {rate: 10/s, paced: true}, call: serve}
  two-at-once: {<<: *ten, call: two-at-once}
  outer: {<<: *ten, call: outer}
  scatter: {<<: *ten, call: scatter}
  level: {<<: *ten, call: level}
  pair: {<<: *ten, call: pair}
  refuse: {<<: *ten, call: refuse}
  expire: {<<: *ten, call: expire}
  stack: {<<: *ten, call: stack}
  drop: {<<: *ten, call: drop, timeout: 500ms}
  meter: {clients: 2, call: meter}
  overlap: {<<: *ten, call: overlap}
  two-in-a-crowd: {<<: *ten, call: two-in-a-crowd}
  strike: {<<: *ten, call: strike}
  crawl: {<<: *ten, call: crawl}
  shapes: {rate: 800/s, mix: {exponential: 40%, uniform: 10%, lognormal: 25%, sampled: 25%}}
  calls: {rate: 200/s, paced: true, call: calls}
  retrying: {<<: *ten, call: retrying}
  jittering: {rate: 100/s, paced: true, call: jittering}
  budgeting: {<<: *ten, call: budgeting}
  breaking: {<<: *ten, call: breaking}
  read: {<<: *ten, call: read}
  read-often: {rate: 500/s, call: read-often}
  read-through: {<<: *ten, call: read-through}
  thinkers: {clients: 5, think: 400ms, call: think-between}
  logged: {arrivals: file:arrivals.csv, call: other}
  grown: {<<: *ten, call: grown}

changes:
  - {at: 20s, until: 30s, outage: struck}
  - {at: 20s, until: 70s, slow: slowed, by: 3}
  - {at: 50s, flush: flushed}
  - {at: 10s, until: 30s, set: grown.rate=60/s}
  - {at: 90s, set: [grown.rate=110/s]}
