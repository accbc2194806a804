/** @file
 * Everything about the pool simulator.
 */
#ifndef KAPASITE_POOL_H
#define KAPASITE_POOL_H

#include <kapasite/status.h>

#endif
