target_sources(kapasite PRIVATE
    compaction.c config.c deadline.c entry_iter.c eviction.c expiry_lazy.c expiry_ordered.c
    expiry_sampled.c full.c get.c get_many.c hash.c index.c iterator.c memory.c pages.c peek.c put.c
    put_options.c removal.c slabs.c spills.c stats.c store.c sweep.c wheel.c workload.c
    workload_config.c write.c)
