/* Figures as people read them. */
#ifndef COMMAND_BASE_SHOW_H
#define COMMAND_BASE_SHOW_H

typedef enum quantity {
    AS_COUNT,        /* 12,345 */
    AS_NUMBER,       /* 12.3 */
    AS_SHARE,        /* 12.3%, from 0.123 */
    AS_GAIN,         /* +12.3% */
    AS_RATE,         /* 12.3/s */
    AS_BYTES,        /* 12.3 MiB */
    AS_SECONDS,      /* 12.3 ms, from 0.0123 */
    AS_MILLISECONDS, /* 12.3 ms, from 12.3 */
} quantity;

/* Returned by value, so that `show(...).text` can be an argument of printf. */
typedef struct shown {
    char text[96];
} shown;

/* To three figures, or to the last whole digit. */
shown show(quantity kind, double value);

/* "1 worker", "1,200 workers". */
shown show_counted(double count, const char *noun);

#endif
