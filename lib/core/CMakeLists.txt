target_sources(kapasite PRIVATE allocator.c os.c random.c status.c structs.c version.c)
