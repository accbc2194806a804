/* A finished fit, with the names that its parts have in the model file. */
#ifndef COMMAND_COMMANDS_FIT_FITTED_H
#define COMMAND_COMMANDS_FIT_FITTED_H

#include "base/text.h"

#include <kapasite/fit.h>

typedef struct fitted_pool {
    kk_fit_pool facts;
    char *name;       /* printable */
    uint64_t workers; /* as the user gave them, or 0 */
} fitted_pool;

typedef struct fitted_operation {
    kk_fit_operation facts;
    char *name; /* letters, digits and dashes */
} fitted_operation;

typedef struct fitted_model {
    const kk_fit *fit;
    kk_fit_summary summary;
    fitted_pool *pools;           /* by id */
    fitted_operation *operations; /* by id */
    double scale;                 /* the requests that each measured one stands for */
    double from;                  /* how much of the start of the measurements was left out */
} fitted_model;

/* The model borrows from the fit. */
fitted_model name_fitted(const kk_fit *fit, const kk_fit_summary *summary);
void free_fitted(fitted_model *model);

static inline slice span_of_text(kk_text text) {
    return (slice){text.data, text.size};
}

#endif
