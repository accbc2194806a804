/* The lines of Twitter's cache traces: timestamp,key,key_size,value_size,client_id,operation,ttl */
#ifndef COMMAND_TRACE_TWITTER_H
#define COMMAND_TRACE_TWITTER_H

#include "trace/fields.h"

bool looks_like_twitter(span line);

/* A spreadsheet's empty row. */
bool has_only_separators(span line);

bool read_twitter_line(field_reader *fields, span line, trace_step *step, problem *why);

#endif
