/* xxHash, compiled in. gcc 12 cannot honour its forced inlining at -Og, and stops; so it has none,
 * and hot callers insist with KAPASITE_INLINE_CALLEES. */
#ifndef KAPASITE_CORE_XXH3_H
#define KAPASITE_CORE_XXH3_H

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1
#include <xxhash.h>

#endif
