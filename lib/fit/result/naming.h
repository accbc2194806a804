/* Names for a fitted model's parts, from whatever the measurements called them. */
#ifndef KAPASITE_FIT_RESULT_NAMING_H
#define KAPASITE_FIT_RESULT_NAMING_H

#include <kapasite/service_model.h>
#include <kapasite/text.h>

/* "stem-ending", with a number if that is taken. */
void kk_claim_name(kk_service *service, uint32_t part, uint32_t id, const char *stem,
                   const char *ending);

/* A pool keeps its service's name, with a question mark for whatever could drive a terminal. */
void kk_name_pool(kk_service *service, uint32_t id, kk_text label);

/* "GET /item/{id}/reviews" becomes "item-reviews". Any other method stays. The name of `pool`,
 * unless that is 0, goes in front. */
void kk_name_part(kk_service *service, uint32_t part, uint32_t id, uint32_t pool, kk_text label);

#endif
