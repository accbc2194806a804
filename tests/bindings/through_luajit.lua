-- Drives the cache from kapasite.cdef alone: luajit through_luajit.lua CDEF LIBRARY
local ffi = require("ffi")
ffi.cdef(assert(io.open(arg[1])):read("*a"))
local lib = ffi.load(arg[2])

local store = ffi.new("kb_ttl_config", {
    struct_size = ffi.sizeof("kb_ttl_config"), flags = lib.KB_TTL_MANUAL_CLOCK })
local config = ffi.new("kb_cache_config", {
    struct_size = ffi.sizeof("kb_cache_config"), store = store })
local made = ffi.new("kb_cache *[1]")
assert(lib.kb_cache_create(config, made) == lib.KAPASITE_OK)
local cache = made[0]

local value, size = ffi.new("char[16]"), ffi.new("size_t[1]")
assert(lib.kb_cache_put(cache, "brief", 5, "value", 5, 30) == lib.KAPASITE_OK)
assert(lib.kb_cache_put(cache, "lasting", 7, "kept", 4, 0x7fffffffffffffffLL) == lib.KAPASITE_OK)
assert(lib.kb_cache_set_time(cache, 30) == lib.KAPASITE_OK)
assert(lib.kb_cache_get(cache, "brief", 5, value, 16, size) == lib.KAPASITE_NOT_FOUND)
assert(lib.kb_cache_get(cache, "lasting", 7, value, 16, size) == lib.KAPASITE_OK)
assert(ffi.string(value, size[0]) == "kept")
assert(lib.KB_MAX_KEY_SIZE == 65536)
lib.kb_cache_destroy(cache)

store.max_bytes = 2 ^ 20
assert(lib.kb_cache_open(nil, config, made) == lib.KAPASITE_OK)
local shared, removed = made[0], ffi.new("uint64_t[1]")
assert(lib.kb_cache_put(shared, "a/1", 3, "value", 5, 30) == lib.KAPASITE_OK)
assert(lib.kb_cache_remove_prefix(shared, "a/", 2, removed) == lib.KAPASITE_OK and removed[0] == 1)
lib.kb_cache_destroy(shared)
