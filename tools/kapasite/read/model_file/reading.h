/* What the files of the model's reader share. It adds each part blank, under its name, and then
 * sets its fields one by one, from the file and from settings alike. The library's table of fields
 * says which there are and how each is read; only what has a shape of its own is spelled out here.
 */
#ifndef COMMAND_READ_MODEL_FILE_READING_H
#define COMMAND_READ_MODEL_FILE_READING_H

#include "read/model_file/source.h"

enum {
    MOST_FIELDS = 128, /* of one kind of part */
    MOST_FACTOR = 1 << 20
};

typedef struct part_ref {
    enum kk_part kind;
    uint32_t id;
} part_ref;

/* What is kept of a part while the model is read. The lists wait for the last setting. */
typedef struct part_notes {
    const node *at; /* its name, or its map: whose line a fault gets */
    const node *steps, *routes, *arrivals, *recorded;
    bool has_arrival_rule; /* a traffic's `rate`, `clients` or `arrivals` */
    bool has_keys;
    const node *autoscale, *target; /* where a pool's autoscaler was asked for, and its target */
    bool has_start;                 /* it says how many replicas the pool starts with */
    const node *curve_file;
    bool has_set_mean;   /* a setting gave the mean that the file's curve is to be scaled to */
    double replay_speed; /* of `arrivals`, after any `rate=2x` */
    double rate_factor;  /* of a change that is `rate=2x`; else 0 */
} part_notes;

/* A `file:` duration. Files are read last, so that a mistake is refused before a long read, and a
 * file that a setting replaces is never opened. */
typedef struct pending_file {
    part_ref part;
    const char *field; /* NULL once replaced */
    const node *at;
    slice path;
} pending_file;

typedef struct reading {
    const model_source *source;
    kk_service *model;
    problem *why;

    struct {
        part_notes *items; /* by id */
        size_t capacity;
    } notes[KK_PART_STEP + 1];
    pending_file *pending;
    size_t pending_count, pending_capacity;
    size_t late_changes;

    /* By a field's index, for the part being read: it has a key; and a value other than its usual.
     */
    bool is_given[MOST_FIELDS], has_effect[MOST_FIELDS];
} reading;

/* It is false, and has put the node's line or option before the message. */
#define REFUSE(from, at, ...)                                                                      \
    (problem_set((from)->why, STATUS_USAGE, __VA_ARGS__), blame_node(at, (from)->why), false)

/* They move when a later part of that kind gets its own. */
part_notes *notes_on(reading *from, part_ref part);

/* Adds a part with a name and no fields. */
bool add_named_part(reading *from, enum kk_part kind, const node *name);

/* Returns false, having put the part's name, and the place of `at` or else its own, first. */
bool blame_part(reading *from, part_ref part, const node *at);

/* kk_service_check(), with the fault at its line. */
bool check_as_library(reading *from);

/* ---- values.c: one value ---- */

/* `label` names the value in a message. */
bool read_text_with(reading *from, const node *value, const char *label, option_reader read,
                    void *into);
bool read_name_of(reading *from, const node *value, enum kk_part kind, uint32_t *id);

/* In the model's turns. Of a duration it takes only a fixed one. */
bool read_value(reading *from, const kk_field_info *field, const node *value, double *number);

/* Sets a field of the table. */
bool assign(reading *from, part_ref part, const kk_field_info *field, const node *value);

bool is_percentage(slice text);

/* As Kubernetes writes cores: 2, 0.5 or 250m. */
bool parse_quantity(slice text, double *number, problem *why);

/* ---- fields.c: a part's fields by name ---- */

/* Whether that kind of part has a field, or a group of fields, of that name. */
bool has_field(const reading *from, enum kk_part kind, slice name);

/* Finds a field of the table. `index` may be NULL. */
bool find_field(const reading *from, enum kk_part kind, slice name, kk_field_info *field,
                size_t *index);

bool is_group(const reading *from, enum kk_part kind, slice name);

/* `value` is in the field's range. */
void set_number(reading *from, part_ref part, const char *field, double value);

/* A group is given whole, so the first gives all of it its usual values. */
void reset_group(reading *from, part_ref part, slice group);
bool read_members(reading *from, part_ref part, slice group, const node *map);

void offer_fields(name_search *search, const reading *from, enum kk_part kind);

/* `name` is one that has_field() accepts. */
bool read_field(reading *from, part_ref part, slice name, const node *value);

/* The same for a row of the table, whatever shape its field may also take. The second notes that a
 * row has been set in some other way. */
bool read_row(reading *from, part_ref part, slice name, const node *value);
void note_row(reading *from, part_ref part, slice name);

/* Checks that `map` is one, and that each key is among `keys`, which are separated by spaces, or is
 * a field of `kind`. Give KK_PART_SERVICE for no fields. `what` is the map's name in a message. */
bool check_keys(reading *from, const node *map, const char *what, const char *keys,
                enum kk_part kind);

/* Reads each key of a checked map that is a field of the part. */
bool read_part_fields(reading *from, part_ref part, const node *map);

/* Refuses a field, of those read since the last call, that does nothing without another. */
bool check_needs(reading *from, enum kk_part kind, const node *at);
void forget_given_fields(reading *from);

/* ---- fleet.c ---- */

/* A pool's `health` or `autoscale`, or anything within them. */
bool is_fleet_field(slice name);
bool read_fleet_field(reading *from, part_ref pool, slice name, const node *value);

/* After the last setting. */
bool check_autoscalers(reading *from);

/* ---- rates.c ---- */

bool read_traffic_rate(reading *from, part_ref part, const node *value);

/* Reads the traffic's `curve_file`, once the settings have been applied. */
bool read_curve_file(reading *from, part_ref part);

/* As in "2x". The second reads one into a double, with or without its x. */
bool is_factor(const node *value);
bool read_factor(slice value, void *into, problem *why);

/* ---- steps.c, changes.c ---- */

bool read_steps(reading *from, uint32_t operation, const node *list);
bool read_changes(reading *from, const node *list);

/* Works out each change that multiplies a rate, once the rates are settled. */
bool multiply_changed_rates(reading *from);

/* ---- settings.c ---- */

typedef struct setting_target {
    part_ref part;
    slice field;
    bool is_in_steps; /* of an operation: an option of its calls, or its one `work` or `wait` */
} setting_target;

bool find_setting(const reading *from, slice name, setting_target *target, problem *why);
bool apply_setting(reading *from, const setting_target *target, const node *value);

#endif
