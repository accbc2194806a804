# Tests of the TTL store.
