target_sources(kapasite PRIVATE allocator.c elementary.c histogram.c os.c random.c status.c
    structs.c variates.c version.c)
