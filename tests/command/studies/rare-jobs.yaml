# Slow jobs make one quick call to a pool that is busy with far more traffic.
pools:
  web: {workers: 20}
  render: {workers: 50}
operations:
  ping: {pool: web, steps: [wait: exp:3ms]}
  video: {pool: render, steps: [call: ping, wait: exp:15m]}
traffic:
  users: {rate: 4000/s, call: ping}
  uploads: {rate: 3/min, call: video}
