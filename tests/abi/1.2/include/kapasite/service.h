/** @file
 * Everything about the service simulator. Start reading at service_model.h.
 */
#ifndef KAPASITE_SERVICE_H
#define KAPASITE_SERVICE_H

#include <kapasite/service_autoscale.h>
#include <kapasite/service_change.h>
#include <kapasite/service_fields.h>
#include <kapasite/service_model.h>
#include <kapasite/service_parts.h>
#include <kapasite/service_recording.h>
#include <kapasite/service_report.h>
#include <kapasite/service_routes.h>
#include <kapasite/service_sim.h>
#include <kapasite/service_stats.h>
#include <kapasite/service_study.h>

#endif
