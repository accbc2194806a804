#include "commands/fit/fitted.h"

#include "base/memory.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum {
    MOST_SLUG_BYTES = 40,
    MOST_POOL_NAME_BYTES = 180
};

/* The bytes of the letter or digit that `text` starts with, in any script; else 0. */
static size_t letter_size(slice text) {
    wchar_t letter = 0;
    size_t size = mbrtowc(&letter, text.data, text.size, &(mbstate_t){0});
    return size <= text.size && iswalnum((wint_t)letter) ? size : 0;
}

/* "GET /item/{id}/reviews" becomes "item-reviews". Any other method stays. */
static char *slug_of(slice label, const char *fallback) {
    char *slug = allocate(MOST_SLUG_BYTES + 1, 1);
    size_t used = 0;
    bool is_parted = false;
    bool is_path = slice_skip(&label, "get /") || slice_has(label, "/");
    while (label.size) {
        size_t size = letter_size(label);
        if (used + is_parted + size > MOST_SLUG_BYTES) {
            break;
        }
        if (size && is_parted) {
            slug[used++] = '-';
        }
        for (size_t i = 0; i < size; i++) {
            slug[used++] = lower_case(label.data[i]);
        }
        is_parted = !size && used;
        const char *closing = label.data[0] == '{' ? memchr(label.data, '}', label.size) : NULL;
        label = slice_after(label, closing ? (size_t)(closing - label.data) : size + !size);
    }
    if (!used) {
        free(slug);
        return formatted("%s", is_path ? "root" : fallback);
    }
    return slug;
}

/* Takes over `wanted`, and numbers it if it is taken. */
static char *claim_name(json_t *taken, char *wanted) {
    char *name = formatted("%s", wanted);
    for (unsigned number = 2; json_object_get(taken, name); number++) {
        free(name);
        name = formatted("%s-%u", wanted, number);
    }
    json_object_set_new_nocheck(taken, name, json_true());
    free(wanted);
    return name;
}

static char *pool_name(kk_text name) {
    char *text = printable(name.size ? span_of_text(name) : slice_of("web"));
    if (strlen(text) <= MOST_POOL_NAME_BYTES) {
        return text;
    }
    free(text);
    return slug_of(span_of_text(name), "pool");
}

/* The name of a call often leaves out whom it calls: "GET", or "SELECT". */
static char *operation_name(const fitted_model *model, const kk_fit_operation *facts) {
    char *slug =
        slug_of(span_of_text(facts->name), model->summary.operations > 1 ? "other" : "all");
    char *pool = facts->pool && facts->share == 0
                     ? slug_of(slice_of(model->pools[facts->pool].name), "pool")
                     : NULL;
    bool names_pool = pool && !strstr(slug, pool);
    char *name = formatted("%s%s%s%s", names_pool ? pool : "", names_pool ? "-" : "", slug,
                           facts->flags & KK_FIT_OPERATION_PART ? "-part" : "");
    free(pool);
    free(slug);
    return name;
}

fitted_model name_fitted(const kk_fit *fit, const kk_fit_summary *summary) {
    fitted_model model = {.fit = fit,
                          .summary = *summary,
                          .pools = allocate(summary->pools + 1, sizeof *model.pools),
                          .operations = allocate(summary->operations + 1, sizeof *model.operations),
                          .scale = 1};
    json_t *taken = json_object();
    for (uint32_t id = 1; id <= summary->pools; id++) {
        fitted_pool *pool = &model.pools[id];
        kk_fit_get_pool(fit, id, &pool->facts, sizeof pool->facts);
        pool->name = claim_name(taken, pool_name(pool->facts.name));
        pool->workers = pool->facts.workers;
    }
    json_object_clear(taken);
    for (uint32_t id = 1; id <= summary->operations; id++) {
        fitted_operation *operation = &model.operations[id];
        kk_fit_get_operation(fit, id, &operation->facts, sizeof operation->facts);
        operation->name = claim_name(taken, operation_name(&model, &operation->facts));
    }
    json_decref(taken);
    return model;
}

void free_fitted(fitted_model *model) {
    for (uint32_t id = 1; id <= model->summary.pools; id++) {
        free(model->pools[id].name);
    }
    for (uint32_t id = 1; id <= model->summary.operations; id++) {
        free(model->operations[id].name);
    }
    free(model->pools);
    free(model->operations);
}
