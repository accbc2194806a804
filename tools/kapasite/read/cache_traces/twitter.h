/* The lines of Twitter's cache traces: timestamp,key,key_size,value_size,client_id,operation,ttl */
#ifndef COMMAND_READ_CACHE_TRACES_TWITTER_H
#define COMMAND_READ_CACHE_TRACES_TWITTER_H

#include "read/cache_traces/fields.h"

bool looks_like_twitter(span line);

/* A spreadsheet's empty row. */
bool has_only_separators(span line);

bool read_twitter_line(field_reader *fields, span line, trace_step *step, problem *why);

#endif
