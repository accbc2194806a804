/* Streams a file of traces through yajl, into a batch. */
#ifndef COMMAND_READ_REQUESTS_SPANS_PARSER_H
#define COMMAND_READ_REQUESTS_SPANS_PARSER_H

#include "read/requests/spans/batch.h"
#include "read/text/lines.h"

/* A file that ends within a document sets `is_cut_short`, and gives the spans that were whole. */
bool parse_spans(line_reader *lines, span_batch *into, bool *is_cut_short, problem *why);

#endif
