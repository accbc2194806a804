#include "read/model_file/reader.h"

#include "read/model_file/changes.h"
#include "read/model_file/parts.h"

static bool read_version(span value, void *field, problem *why) {
    optional_count version = {0};
    (void)field;
    return read_positive_count(value, &version, why) &&
           (version.value <= MODEL_VERSION ||
            MISUSE(why,
                   "this file is of version %.*s, and this kapasite reads up to version %d; "
                   "use a later release",
                   EXCERPT(value), MODEL_VERSION));
}

/* The version comes first, since a later one may have sections that this release would refuse. */
static bool check_outline(reading *from, const node *root) {
    static const field_spec sections[] = {{.name = "pools"},
                                          {.name = "caches"},
                                          {.name = "operations"},
                                          {.name = "traffic"},
                                          {.name = "changes"},
                                          {.name = "version"},
                                          {0}};
    static const field_group groups[] = {{sections, 0}, {0}};
    const node *version = node_under(root, "version");
    return (!version || read_text_with(from, version, "version", read_version, NULL)) &&
           read_map(from, root, "a model", groups, from);
}

static bool name_parts(reading *from, const node *root, enum kk_part kind) {
    const node *section = node_under(root, words_for[kind].section);
    if (section && section->kind != NODE_MAP && section->kind != NODE_NOTHING) {
        return REFUSE(from, section, "%s: expected a map, with each %s under its name",
                      words_for[kind].section, words_for[kind].noun);
    }
    for (size_t at = 0; section && at < section->count; at += 2) {
        const node *name = section->items[at];
        if (!add_part(from->model, kind, name->text, name->line, from->why)) {
            return blame(from, name);
        }
    }
    return from->model->parts[kind].count || kind > KK_PART_OPERATION ||
           REFUSE(from, section ? section : root, "a model needs '%s'", words_for[kind].section);
}

static bool read_parts(reading *from, const node *root, enum kk_part kind) {
    const node *section = node_under(root, words_for[kind].section);
    for (uint32_t id = 1; id <= from->model->parts[kind].count; id++) {
        if (!read_part(from, section->items[2 * id - 1], kind, part_of(from->model, kind, id))) {
            return false;
        }
    }
    return true;
}

bool read_model(const document *source, service_model *model, problem *why) {
    static const enum kk_part order[] = {KK_PART_POOL, KK_PART_CACHE, KK_PART_OPERATION,
                                         KK_PART_TRAFFIC};
    *model = (service_model){.source = source};
    reading from = {model, why, .is_setting = false};
    const node *root = source->root;
    bool good = check_outline(&from, root);
    for (size_t i = 0; good && i < PART_KINDS - 1; i++) {
        good = name_parts(&from, root, order[i]);
    }
    for (size_t i = 0; good && i < PART_KINDS - 1; i++) {
        good = read_parts(&from, root, order[i]);
    }
    return good &&
           (!node_under(root, "changes") || read_changes(&from, node_under(root, "changes")));
}
