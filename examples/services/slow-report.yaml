# A slow report shares its workers with a fast page, and starves it.
# Would a pool of its own fix that, and how large?
version: 1

pools:
  web: {workers: 8}
  reports: {workers: 6}  # unused, until --set report.pool=reports

operations:
  page:
    pool: web
    steps:
      - work: exp:20ms
  report:
    pool: web
    steps:
      - wait: lognormal:p50=2s,p99=6s

traffic:
  users: {rate: 100/s, call: page}
  analysts: {rate: 1.5/s, call: report}
