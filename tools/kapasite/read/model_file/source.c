#include "read/model_file/source.h"

bool split_setting(slice text, setting *split, problem *why) {
    bool has_value = slice_split(text, "=", &split->name, &split->value);
    split->name = slice_trimmed(split->name);
    split->value = slice_trimmed(split->value);
    return (has_value && slice_has(split->name, ".")) ||
           MISUSE(why, "'%.*s' is not NAME.FIELD=VALUE, as in web.workers=8", EXCERPT(text));
}
