target_sources(kapasite PRIVATE
    arrivals.c boundary.c change.c config.c dependency.c diagnosis.c duration.c engine.c interval.c
    lane.c memory.c meter.c one_queue.c overdue.c replication.c sampler.c schedule.c sim.c
    sizing.c study.c summary.c target.c turn_iter.c)
