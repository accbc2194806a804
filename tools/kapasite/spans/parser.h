/* Streams a file of traces through yajl, into a batch. */
#ifndef COMMAND_SPANS_PARSER_H
#define COMMAND_SPANS_PARSER_H

#include "input/lines.h"
#include "spans/batch.h"

/* A file that ends within a document sets `is_cut_short`, and gives the spans that were whole. */
bool parse_spans(line_reader *lines, span_batch *into, bool *is_cut_short, problem *why);

#endif
