#include "read/model_file/source.h"

bool split_setting(span text, setting *split, problem *why) {
    bool has_value = span_split(text, "=", &split->name, &split->value);
    split->name = span_trimmed(split->name);
    split->value = span_trimmed(split->value);
    return (has_value && span_has(split->name, ".")) ||
           MISUSE(why, "'%.*s' is not NAME.FIELD=VALUE, as in web.workers=8", EXCERPT(text));
}
