/* What is said of a fitted model once it is whole: its loads, its doubts, and its steps in the form
 * of fit_model.h. */
#ifndef KAPASITE_FIT_FINDINGS_H
#define KAPASITE_FIT_FINDINGS_H

#include "fit/result/fitted.h"

bool kk_add_doubt(kk_fitted *fitted, uint32_t kind, uint32_t id, double value);

/* For when the times have their slow spells in them again. */
bool kk_drop_spells(kk_fitted *fitted);

bool kk_complete_findings(kk_fitted *fitted);

#endif
