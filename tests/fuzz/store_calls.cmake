target_sources(fuzz_store_calls PRIVATE ../ttl/invariants.c ../ttl/model.c)
