# Each program prints digests of seeded results that the interface of 1.0 cannot reach.
kapasite_add_programs(digest_ programs)
set(digest_programs ${programs} PARENT_SCOPE)
