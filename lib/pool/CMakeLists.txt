target_sources(kapasite PRIVATE
    arrivals.c boundary.c change.c config.c dependency.c duration.c engine.c lane.c memory.c
    meter.c sampler.c schedule.c sim.c summary.c turn_iter.c)
