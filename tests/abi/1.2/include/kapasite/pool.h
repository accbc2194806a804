/** @file
 * Everything about the pool simulator. Start reading at pool_sim.h.
 */
#ifndef KAPASITE_POOL_H
#define KAPASITE_POOL_H

#include <kapasite/pool_capacity.h>
#include <kapasite/pool_change.h>
#include <kapasite/pool_config.h>
#include <kapasite/pool_diagnosis.h>
#include <kapasite/pool_duration.h>
#include <kapasite/pool_findings.h>
#include <kapasite/pool_replication.h>
#include <kapasite/pool_sim.h>
#include <kapasite/pool_sizing.h>
#include <kapasite/pool_stats.h>
#include <kapasite/pool_study.h>

#endif
