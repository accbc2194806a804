# Traffic triples in a minute, and a pod takes 75 s to start.
# What do users see, and what minimum or target would ride it out?
version: 1

pools:
  api:
    workers: 4
    startup: 75s
    cost: 35/month
    autoscale: {min: 2, max: 30, target: 50%}

operations:
  page:
    pool: api
    steps:
      - wait: lognormal:mean=200ms,sigma=0.5

traffic:
  users:
    rate: {2m: 35/s, 3m: 105/s, 7m: 105/s, 8m: 35/s}
    call: page
