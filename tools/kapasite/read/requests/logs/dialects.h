/* A server's own description of its log, as a template. */
#ifndef COMMAND_READ_REQUESTS_LOGS_DIALECTS_H
#define COMMAND_READ_REQUESTS_LOGS_DIALECTS_H

#include "read/requests/logs/formats.h"

/* From nginx's log_format, Apache's LogFormat or gunicorn's access_log_format: the string, or the
 * whole directive as a configuration file has it. The caller frees the template. */
char *template_from_directive(const char *directive, const log_format **format);

/* From what follows "#Fields:" in a W3C log. The caller frees it. */
char *template_from_w3c(slice names, char separator);

#endif
