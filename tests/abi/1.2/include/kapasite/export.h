/** @file
 * Linkage of the public functions.
 */
#ifndef KAPASITE_EXPORT_H
#define KAPASITE_EXPORT_H

/** @cond */
#ifdef __cplusplus
#define KAPASITE_LINKAGE extern "C"
#else
#define KAPASITE_LINKAGE extern
#endif

/* A get is short enough for the jump through the procedure linkage table to show. */
#if defined(__ELF__) && defined(__has_attribute)
#if __has_attribute(__noplt__)
#define KAPASITE_DIRECT_CALL __attribute__((__noplt__))
#endif
#endif
#ifndef KAPASITE_DIRECT_CALL
#define KAPASITE_DIRECT_CALL
#endif

/* Windows links functions without dllimport, so one header serves static and shared builds. */
#if !defined(KAPASITE_BUILDING_SHARED)
#define KAPASITE_API KAPASITE_LINKAGE KAPASITE_DIRECT_CALL
#elif defined(_WIN32)
#define KAPASITE_API KAPASITE_LINKAGE __declspec(dllexport)
#else
#define KAPASITE_API KAPASITE_LINKAGE __attribute__((visibility("default")))
#endif
/** @endcond */

#endif
