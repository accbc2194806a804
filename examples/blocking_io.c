/* What a blocking call does, measured and not simulated: 200 real files are read on a libuv loop,
 * first blocking and then not. It counts rather than times, so every machine gives the same. */
#define _DEFAULT_SOURCE

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum {
    FILES = 200,
    FILE_SIZE = 1024,
    PATH_SIZE = 4096
};

typedef struct tally {
    int other_work, other_work_during_reads, in_flight, peak_in_flight, files_read;
} tally;

typedef struct reading {
    uv_fs_t request;
    uv_file file;
    char bytes[FILE_SIZE];
} reading;

static int check(ssize_t result) {
    if (result < 0) {
        fprintf(stderr, "blocking_io: %s\n", uv_strerror((int)result));
        exit(EXIT_FAILURE);
    }
    return (int)result;
}

/* Ends a call that was made without a callback, and so has blocked. */
static int finish(uv_fs_t *request, int result) {
    uv_fs_req_cleanup(request);
    return check(result);
}

/* The file is unlinked at once, and lasts until it is closed. */
static uv_file make_file(uv_loop_t *loop) {
    char folder[PATH_SIZE], pattern[PATH_SIZE + 32], bytes[FILE_SIZE];
    size_t size = sizeof folder;
    check(uv_os_tmpdir(folder, &size));
    snprintf(pattern, sizeof pattern, "%s/kapasite-XXXXXX", folder);
    uv_fs_t made, request;
    const uv_file file = check(uv_fs_mkstemp(loop, &made, pattern, NULL));
    finish(&request, uv_fs_unlink(loop, &request, made.path, NULL));
    uv_fs_req_cleanup(&made);
    memset(bytes, 'x', sizeof bytes);
    const uv_buf_t buffer = uv_buf_init(bytes, sizeof bytes);
    finish(&request, uv_fs_write(loop, &request, file, &buffer, 1, 0, NULL));
    return file;
}

static void do_other_work(uv_idle_t *idle) {
    tally *counts = idle->data;
    counts->other_work++;
    uv_close((uv_handle_t *)idle, NULL);
}

static void end_read(uv_fs_t *request) {
    tally *counts = request->data;
    counts->files_read += check(request->result) == FILE_SIZE;
    counts->in_flight--;
    counts->other_work_during_reads = counts->other_work;
    uv_fs_req_cleanup(request);
}

static void start_read(uv_loop_t *loop, reading *job, tally *counts, bool blocks) {
    const uv_buf_t buffer = uv_buf_init(job->bytes, sizeof job->bytes);
    if (++counts->in_flight > counts->peak_in_flight) {
        counts->peak_in_flight = counts->in_flight;
    }
    job->request.data = counts;
    check(uv_fs_read(loop, &job->request, job->file, &buffer, 1, 0, blocks ? NULL : end_read));
    if (blocks) {
        end_read(&job->request);
    }
}

/* One piece of other work is queued before the reads begin. */
static tally read_all(uv_loop_t *loop, reading *jobs, bool blocks) {
    tally counts = {0};
    uv_idle_t other_work = {.data = &counts};
    check(uv_idle_init(loop, &other_work));
    check(uv_idle_start(&other_work, do_other_work));
    for (int i = 0; i < FILES; i++) {
        start_read(loop, &jobs[i], &counts, blocks);
    }
    uv_run(loop, UV_RUN_DEFAULT);
    printf("%-12s %26d %15d %11d\n", blocks ? "blocking" : "non-blocking",
           counts.other_work_during_reads, counts.peak_in_flight, counts.files_read);
    return counts;
}

int main(void) {
    static reading jobs[FILES];
    uv_loop_t loop;
    check(uv_loop_init(&loop));
    for (int i = 0; i < FILES; i++) {
        jobs[i].file = make_file(&loop);
    }
    printf("%-12s %26s %15s %11s\n", "reads", "other work that progressed", "peak in flight",
           "files read");
    const tally blocking = read_all(&loop, jobs, true);
    const tally nonblocking = read_all(&loop, jobs, false);
    printf("Ratio of operations in flight: %d\n",
           nonblocking.peak_in_flight / blocking.peak_in_flight);
    for (int i = 0; i < FILES; i++) {
        finish(&jobs[i].request, uv_fs_close(&loop, &jobs[i].request, jobs[i].file, NULL));
    }
    return check(uv_loop_close(&loop));
}
