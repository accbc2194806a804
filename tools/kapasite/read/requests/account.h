/* Says what was read from a file of measurements, and warns of what may mislead. */
#ifndef COMMAND_READ_REQUESTS_ACCOUNT_H
#define COMMAND_READ_REQUESTS_ACCOUNT_H

#include "read/requests/request.h"
#include "report/report.h"

/* Adds the fact "File", and the warnings. */
void describe_file(report *found, const char *path, const file_account *account);

/* Its parts for a caller that judges the figures itself: the fact, and the warnings of what was
 * left out or is in doubt. */
void state_file(report *found, const char *path, const file_account *account);
void warn_of_reading(report *found, const char *path, const file_account *account);

/* Its other parts, for a caller with many files. `others` have too few samples as well. */
bool has_few_samples(const file_account *account);
void warn_of_few_samples(report *found, const char *path, const file_account *account,
                         size_t others);
void warn_of_figures(report *found, const char *path, const file_account *account);

json_t *file_record(const char *path, const file_account *account);

/* "4 lines that are not requests and 1 row of totals", or NULL. The caller frees it. */
char *omissions_text(const file_account *account);

/* "outbound call" */
const char *omission_noun(omission kind);

#endif
