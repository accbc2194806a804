#include "commands/pool/describe.h"

#include <stdlib.h>

static void add_phrase(char **line, bool applies, const char *before, const char *value) {
    if (applies) {
        append(line, "%s%s%s", *line ? ", " : "", before, value);
    }
}

static void add_count(char **line, optional_count count, const char *before, const char *noun) {
    add_phrase(line, count.given, before, show_counted((double)count.value, noun).text);
}

static void add_typed(char **line, const char *before, slice typed) {
    if (typed.size) {
        append(line, "%s%s%.*s", *line ? ", " : "", before, (int)typed.size, typed.data);
    }
}

static void end_fact(report *found, const char *label, char **line) {
    if (*line) {
        report_fact(found, label, "%s", *line);
    }
    free(*line);
    *line = NULL;
}

static void describe_pool(report *found, const pool_model *model) {
    char *line = NULL;
    add_count(&line, model->workers, "", "worker");
    add_count(&line, model->cores, "", "core");
    add_phrase(&line, model->nonblocking, "non-blocking", "");
    add_phrase(&line, model->queue.given, "a queue of ",
               show(AS_COUNT, (double)model->queue.value).text);
    add_phrase(&line, model->lifo, "newest first", "");
    add_phrase(&line, model->drop_abandoned, "dropping abandoned requests", "");
    end_fact(found, "Pool", &line);

    add_count(&line, model->slots, "", "slot");
    add_phrase(&line, model->dependency_rate.given, "at most ",
               show(AS_RATE, model->dependency_rate.value).text);
    add_count(&line, model->burst, "bursts of ", "call");
    end_fact(found, "Dependency", &line);
}

static void describe_traffic(report *found, const pool_model *model) {
    char *line = NULL;
    add_phrase(&line, model->rate.given, show(AS_RATE, model->rate.value).text,
               model->paced ? " evenly paced" : " at random");
    add_count(&line, model->clients, "", "client");
    add_typed(&line, "think ", model->steps[STEP_THINK].text);
    add_typed(&line, "work ", model->steps[STEP_WORK].text);
    add_typed(&line, "call ", model->steps[STEP_CALL].text);
    end_fact(found, "Requests", &line);

    add_typed(&line, "timeout ", model->steps[STEP_TIMEOUT].text);
    double retries = (double)model->retries.value;
    add_phrase(&line, model->retries.given && retries == 0, "no retries", "");
    add_phrase(&line, retries == 1, "retried once", "");
    add_phrase(&line, retries > 1, "retried up to ", show_counted(retries, "time").text);
    add_typed(&line, "backoff ", model->steps[STEP_BACKOFF].text);
    add_phrase(&line, model->jitter.given, "jitter ", show(AS_SHARE, model->jitter.value).text);
    end_fact(found, "Clients", &line);
}

void describe_model(report *found, const pool_model *model) {
    describe_pool(found, model);
    describe_traffic(found, model);
    char *line = NULL;
    for (size_t i = 0; i < model->planned.count; i++) {
        const change *each = &model->planned.changes[i];
        add_typed(&line, each->kind == KK_CHANGE_OUTAGE ? "outage " : "at ", each->text);
    }
    end_fact(found, "Changes", &line);
}
