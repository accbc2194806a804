# The TTL store.
