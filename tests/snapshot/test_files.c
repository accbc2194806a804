/* Saving to a path is all or nothing. The tests work in a folder of their own. */
#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64 /* or a 32-bit readdir() can fail on a 64-bit offset */
#include "snapshot/sample.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "saved files"
#define PATH FOLDER "/cache"
#define DRAFT PATH ".saving"

static int count_files(void) {
    DIR *folder = opendir(FOLDER);
    require(folder != NULL);
    int count = 0;
    for (const struct dirent *file = readdir(folder); file != NULL; file = readdir(folder)) {
        count += file->d_name[0] != '.';
    }
    closedir(folder);
    return count;
}

static void append_to(const char *path, const char *text) {
    FILE *file = fopen(path, "ab");
    require(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void require_file_holds(const char *path, subject expected) {
    const subject it = make(STORE, MANUAL);
    assert_ok(CALL(it, restore, path, NULL));
    require_same(it, expected);
    end(it);
}

static void clear_folder(void) {
    remove(PATH);
    remove(DRAFT);
}

static void a_save_replaces_the_file_and_any_stale_draft(void **state) {
    clear_folder();
    append_to(PATH, "older");
    append_to(DRAFT, "left by a killed process");
    const subject it = make_sample(kind_in(state));
    assert_ok(CALL(it, save, PATH));
    require_file_holds(PATH, it);
    assert_int_equal(count_files(), 1);
    end(it);
}

static void a_name_may_be_any_text(void **state) {
    const char *path = "önbellek ☃";
    const subject it = make_sample(kind_in(state));
    assert_ok(CALL(it, save, path));
    require_file_holds(path, it);
    end(it);
}

static void a_bad_path_says_why(void **state) {
    clear_folder();
    const subject it = make_sample(kind_in(state));
    kb_restore_counts counts = {.restored = 1};
    const kb_restore_options options = counting_into(&counts);
    assert_int_equal(CALL(it, restore, PATH, &options), KAPASITE_NOT_FOUND);
    assert_int_equal(counts.restored, 0);
    kb_snapshot_reader *reader = NULL;
    assert_int_equal(kb_snapshot_reader_open(PATH, NULL, &reader), KAPASITE_NOT_FOUND);

    static char endless[10000];
    memset(endless, 'x', sizeof endless - 1);
    assert_true(CALL(it, save, endless) == KAPASITE_ERR_IO && errno == ENAMETOOLONG);
    assert_true(CALL(it, save, FOLDER "/none/cache") == KAPASITE_ERR_IO && errno == ENOENT);
    assert_true(CALL(it, save, "") == KAPASITE_ERR_IO && errno == ENOENT);
    assert_int_equal(CALL(it, restore, FOLDER, NULL), KAPASITE_ERR_IO);
    assert_int_equal(count_files(), 0);

    assert_ok(CALL(it, save, PATH));
    append_to(PATH, "\n");
    assert_int_equal(CALL(it, restore, PATH, NULL), KAPASITE_ERR_CORRUPT);
    end(it);
}

static void a_save_without_memory_leaves_the_old_file(void **state) {
    counting_allocator counter;
    counting_allocator_start(&counter);
    const subject old = make_sample(STORE);
    const subject it = make(kind_in(state), (kb_ttl_config){.allocator = &counter.hooks});
    assert_ok(CALL(old, save, PATH));
    counter.fail_all = true;
    assert_int_equal(CALL(it, save, PATH), KAPASITE_ERR_NO_MEMORY);
    require_file_holds(PATH, old);
    assert_int_equal(count_files(), 1);
    end(it);
    end(old);
}

static void *save_often(void *context) {
    const subject *it = context;
    for (int i = 0; i < 5; i++) {
        assert_ok(CALL(*it, save, PATH));
    }
    return NULL;
}

static void saves_to_one_path_take_turns(void **state) {
    subject savers[4];
    pthread_t threads[COUNT_OF(savers)];
    for (size_t i = 0; i < COUNT_OF(savers); i++) {
        savers[i] = make_sample(kind_in(state));
        require(pthread_create(&threads[i], NULL, save_often, &savers[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(savers); i++) {
        require(pthread_join(threads[i], NULL) == 0);
        require_file_holds(PATH, savers[i]);
        end(savers[i]);
    }
    assert_int_equal(count_files(), 1);
}

#ifdef _WIN32
#define mkdir(path, mode) mkdir(path)
#else

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void a_new_file_is_private_and_an_old_one_keeps_its_mode(void **state) {
    clear_folder();
    const subject it = make_sample(kind_in(state));
    const mode_t mask = umask(0);
    append_to(DRAFT, "open to all");
    assert_ok(CALL(it, save, PATH));
    umask(mask);
    struct stat file;
    require(stat(PATH, &file) == 0);
    assert_int_equal(file.st_mode & 07777, 0600);
    require(chmod(PATH, 0640) == 0);
    assert_ok(CALL(it, save, PATH));
    require(stat(PATH, &file) == 0);
    assert_int_equal(file.st_mode & 07777, 0640);
    end(it);
}

static void nothing_but_a_file_is_replaced_or_written_through(void **state) {
    clear_folder();
    const subject it = make_sample(kind_in(state));
    assert_true(CALL(it, save, FOLDER) == KAPASITE_ERR_IO && errno == EISDIR);
    require(mkfifo(PATH, 0600) == 0);
    assert_true(CALL(it, save, PATH) == KAPASITE_ERR_IO && errno == EINVAL);
    clear_folder();
    require(symlink("elsewhere", DRAFT) == 0);
    assert_ok(CALL(it, save, PATH));
    assert_int_equal(count_files(), 2); /* the link and the snapshot, and nothing elsewhere */
    clear_folder();
    end(it);
}

static void a_link_is_followed_and_stays(void **state) {
    clear_folder();
    const subject it = make_sample(kind_in(state));
    append_to(FOLDER "/target", "older");
    require(chmod(FOLDER "/target", 0640) == 0 && symlink("target", PATH) == 0);
    assert_ok(CALL(it, save, PATH));
    struct stat file;
    assert_true(lstat(PATH, &file) == 0 && S_ISLNK(file.st_mode));
    assert_true(stat(PATH, &file) == 0 && (file.st_mode & 07777) == 0640);
    require_file_holds(FOLDER "/target", it);
    require(remove(FOLDER "/target") == 0);
    clear_folder();
    end(it);
}

static void another_users_draft_is_left_alone(void **state) {
    clear_folder();
    append_to(DRAFT, "theirs");
    if (chown(DRAFT, geteuid() + 1, (gid_t)-1) != 0) {
        clear_folder();
        skip();
    }
    const subject it = make_sample(kind_in(state));
    assert_ok(CALL(it, save, PATH));
    require_file_holds(PATH, it);
    struct stat file;
    assert_true(stat(DRAFT, &file) == 0 && file.st_size == 6 && count_files() == 2);
    clear_folder();
    end(it);
}

/* The clock is read once the draft is open. */
static int64_t fork_an_idler(void *context) {
    pid_t *child = context;
    if (*child == 0 && access(DRAFT, F_OK) == 0 && (*child = fork()) == 0) {
        alarm(600);
        pause();
    }
    return 0;
}

static void a_child_that_was_forked_during_a_save_holds_up_no_other(void **state) {
    (void)state;
    clear_folder();
    pid_t child = 0;
    const subject it =
        make(STORE, (kb_ttl_config){.clock = fork_an_idler, .clock_context = &child});
    assert_ok(CALL(it, save, PATH));
    assert_true(child > 0 && rename(PATH, DRAFT) == 0); /* as if the saver had been killed */
    assert_ok(CALL(it, save, PATH));
    require(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    end(it);
}

static void a_full_disk_leaves_the_old_file(void **state) {
    const subject old = make(STORE, MANUAL), it = make_sample(kind_in(state));
    put_small_sample(old);
    assert_ok(CALL(old, save, PATH));
    struct rlimit usual;
    require(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    for (rlim_t room = 0; room < 130000; room += room / 2 + 7) {
        require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}) == 0);
        const kapasite_status status = CALL(it, save, PATH);
        const int cause = errno;
        require(setrlimit(RLIMIT_FSIZE, &usual) == 0);
        assert_true(status == KAPASITE_ERR_IO && cause == EFBIG);
        require_file_holds(PATH, old);
        assert_int_equal(count_files(), 1);
    }
    end(old);
    end(it);
}

/* Says on `pipe_end` that it has begun. */
static void save_until_killed(subject it, int pipe_end) {
    alarm(60);
    for (bool fine = write(pipe_end, "", 1) == 1; fine;) {
        fine = CALL(it, save, PATH) == KAPASITE_OK;
    }
    _exit(EXIT_FAILURE);
}

static void a_kill_at_any_moment_leaves_a_whole_file(void **state) {
    const subject it = make_sample(kind_in(state));
    assert_ok(CALL(it, save, PATH));
    uint64_t random = 3;
    int ends[2], drafts_met = 0;
    require(pipe(ends) == 0);
    for (int round = 0; round < 40 || (drafts_met == 0 && round < 1000); round++) {
        const pid_t child = fork();
        require(child >= 0);
        if (child == 0) {
            save_until_killed(it, ends[1]);
        }
        int outcome = 0;
        require(read(ends[0], &(char){0}, 1) == 1);
        usleep((useconds_t)test_below(&random, UINT64_C(100) << round % 8));
        require(kill(child, SIGKILL) == 0 && waitpid(child, &outcome, 0) == child);
        require(WIFSIGNALED(outcome));
        require_file_holds(PATH, it);
        assert_in_range(count_files(), 1, 2);
        drafts_met += count_files() - 1;
    }
    assert_true(drafts_met > 0);
    assert_ok(CALL(it, save, PATH));
    assert_int_equal(count_files(), 1);
    close(ends[0]);
    close(ends[1]);
    end(it);
}

#endif

int main(void) {
    require(mkdir(FOLDER, 0700) == 0 || errno == EEXIST);
    const struct CMUnitTest tests[] = {
#ifndef _WIN32
        FOR_BOTH(a_new_file_is_private_and_an_old_one_keeps_its_mode),
        FOR_BOTH(nothing_but_a_file_is_replaced_or_written_through),
        FOR_BOTH(a_link_is_followed_and_stays),
        FOR_BOTH(another_users_draft_is_left_alone),
        cmocka_unit_test(a_child_that_was_forked_during_a_save_holds_up_no_other),
        FOR_BOTH(a_full_disk_leaves_the_old_file),
        FOR_BOTH(a_kill_at_any_moment_leaves_a_whole_file),
#endif
        FOR_BOTH(a_save_replaces_the_file_and_any_stale_draft),
        FOR_BOTH(a_name_may_be_any_text),
        FOR_BOTH(a_bad_path_says_why),
        FOR_BOTH(a_save_without_memory_leaves_the_old_file),
        FOR_BOTH(saves_to_one_path_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
