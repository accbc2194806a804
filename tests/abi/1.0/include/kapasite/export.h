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

/* Windows links functions without dllimport, so one header serves static and shared builds. */
#if !defined(KAPASITE_BUILDING_SHARED)
#define KAPASITE_API KAPASITE_LINKAGE
#elif defined(_WIN32)
#define KAPASITE_API KAPASITE_LINKAGE __declspec(dllexport)
#else
#define KAPASITE_API KAPASITE_LINKAGE __attribute__((visibility("default")))
#endif
/** @endcond */

#endif
