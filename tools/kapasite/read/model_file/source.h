/* All that a model is read from: its file, the settings that amend it, and the files that they
 * name. */
#ifndef COMMAND_READ_MODEL_FILE_SOURCE_H
#define COMMAND_READ_MODEL_FILE_SOURCE_H

#include "read/model_file/files.h"

/* NAME.FIELD=VALUE, as --set, --vary and a change's `set` take it. The name may start with its
 * section, as in pools.web.rate, where two parts share a name. A value that starts with a bracket
 * is YAML. */
typedef struct setting {
    const char *option; /* that gave it, for messages */
    slice name, value;
} setting;

bool split_setting(slice text, setting *split, problem *why);

typedef struct model_source {
    const document *file;
    const setting *settings; /* in order; the last one for a field wins */
    size_t setting_count;
    model_files *files; /* NULL only checks the model: no file that it names is opened */

    double second; /* the turns that the model is to have in one */
    double end;    /* in seconds; changes that come later are left out. 0 keeps all. */
    /* The caller will replace the traffic, so its logs are not read and it may be idle. */
    bool is_traffic_unused;
} model_source;

#endif
