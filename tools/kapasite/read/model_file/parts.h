/* The fields of pools, caches, operations and traffic. */
#ifndef COMMAND_READ_MODEL_FILE_PARTS_H
#define COMMAND_READ_MODEL_FILE_PARTS_H

#include "read/model_file/field.h"

/* By kk_part, for a model_part. */
extern const field_group *const fields_of[PART_KINDS];

/* By kk_balance. */
extern const char *const balance_names[KK_BALANCE_TWO_CHOICES + 1];

/* Reads a part from its map, and refuses fields that contradict each other. */
bool read_part(reading *from, const node *map, enum kk_part kind, model_part *part);

#endif
