/* What the readers of requests give their callers, beyond what a report shows. */
#include "read/requests/metrics/metrics.h"
#include "read/requests/requests.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define assert_close(value, expected) assert_true(fabs((value) - (expected)) < 1e-6)

typedef struct request_list {
    request items[4];
    char replicas[4][40];
    size_t count;
} request_list;

static bool keep(const request *taken, void *context, problem *why) {
    request_list *list = context;
    (void)why;
    snprintf(list->replicas[list->count], sizeof list->replicas[0], "%.*s",
             EXCERPT(taken->replica));
    list->items[list->count++] = *taken;
    return true;
}

static request_list requests_in(const char *text, file_hints hints) {
    request_list list = {0};
    line_reader lines;
    file_account account;
    problem why;
    assert_true(lines_open_memory(&lines, text, strlen(text), &why));
    assert_true(read_requests(&lines, &hints, keep, &list, &account, &why));
    account_free(&account);
    lines_close(&lines);
    return list;
}

#define HAPROXY(server, timers, status)                                                            \
    "10.0.0.1:5562 [01/May/2024:12:00:00.082] web app/" server " " timers " " status               \
    " 133 - - ---- 1/1/0/0/0 0/0 \"GET /a HTTP/1.1\"\n"

static void a_proxy_s_log_has_replicas_queues_and_connections(void **state) {
    (void)state;
    const char *log = HAPROXY("s1", "0/30/1/20/51", "200") HAPROXY("<NOSRV>", "0/-1/-1/-1/0", "503")
        HAPROXY("s2", "0/0/1/2/90000", "101");
    request_list list = requests_in(log, (file_hints){0});
    assert_int_equal(list.count, 2);
    assert_string_equal(list.replicas[0], "s1");
    assert_close(list.items[0].queue_time, 0.03);
    assert_string_equal(list.replicas[1], "");
    assert_true(isnan(list.items[1].queue_time));

    list = requests_in(log, (file_hints){.wants_connections = true});
    assert_int_equal(list.count, 3);
    assert_true(list.items[2].is_long_lived && !list.items[0].is_long_lived);
}

static void the_replica_is_the_one_that_answered(void **state) {
    (void)state;
    const char *const logs[] = {
        "{\"request_time\":\"0.020\",\"upstream_addr\":\"10.0.0.1:80, web-1\"}\n",
        "{\"kubernetes\":{\"pod_name\":\"web-1\"},\"log\":\"GET /a 200 2 - 5.000 ms\\n\"}\n",
        "latency_ms,pod\n20,web-1\n"};
    for (size_t i = 0; i < sizeof logs / sizeof logs[0]; i++) {
        assert_string_equal(requests_in(logs[i], (file_hints){0}).replicas[0], "web-1");
    }
}

static service_metrics metrics_in(const char *first, const char *second) {
    metric_store *store = metrics_new(&(file_hints){0});
    const char *texts[] = {first, second};
    problem why;
    for (size_t i = 0; i < 2 && texts[i]; i++) {
        line_reader lines;
        assert_true(lines_open_memory(&lines, texts[i], strlen(texts[i]), &why));
        assert_true(holds_metrics(&lines) && metrics_add(store, &lines, &why));
        lines_close(&lines);
    }
    service_metrics found;
    assert_true(metrics_finish(store, &found, &why));
    metrics_free(store);
    return found;
}

#define SERIES(name, labels, fast, all, sum, time)                                                 \
    name "_bucket{" labels ",le=\"0.1\"} " fast " " time "\n" name "_bucket{" labels               \
         ",le=\"+Inf\"} " all " " time "\n" name "_sum{" labels "} " sum " " time "\n"
#define POD(labels, fast, all, sum, time)                                                          \
    SERIES("http_server_requests_seconds", "method=\"GET\",uri=\"/a\"," labels, fast, all, sum,    \
           time)

/* One pod goes on, one restarts, one goes and one comes. */
static void two_scrapes_give_what_happened_between_them(void **state) {
    (void)state;
    service_metrics found =
        metrics_in(POD("pod=\"a\",status=\"200\"", "900", "1000", "50", "1714564800000")
                       POD("pod=\"b\",status=\"200\"", "900", "1000", "50", "1714564800000")
                           POD("pod=\"c\",status=\"200\"", "900", "1000", "50", "1714564800000"),
                   POD("pod=\"a\",status=\"200\"", "980", "1100", "58", "1714564860000")
                       POD("pod=\"b\",status=\"200\"", "40", "50", "4", "1714564860000")
                           POD("pod=\"d\",status=\"503\"", "30", "30", "0.3", "1714564860000"));
    assert_int_equal(found.route_count, 1);
    assert_int_equal(found.replicas, 3);
    assert_close(found.duration, 60);
    const route_metrics *route = found.routes;
    assert_string_equal(route->name, "GET /a");
    assert_close(route->succeeded.total, 150);
    assert_close(route->succeeded.points[0].rank, 120);
    assert_close(route->succeeded.mean, 0.08);
    assert_close(route->failed.total, 30);
    free_service_metrics(&found);
}

static void each_library_s_names_are_known(void **state) {
    (void)state;
#define BESIDE_ANOTHER(name, labels)                                                               \
    SERIES("db_query_seconds", "a=\"b\"", "1", "1", "0.01", "")                                    \
    SERIES(name, labels, "9", "9", "0.5", "")
    const char *const scrapes[] = {
        BESIDE_ANOTHER("http_server_request_duration_seconds",
                       "http_route=\"/a\",http_response_status_code=\"500\""),
        BESIDE_ANOTHER("http_server_requests_seconds",
                       "uri=\"/a\",status=\"500\",exception=\"None\""),
        BESIDE_ANOTHER("istio_request_duration_milliseconds",
                       "request_operation=\"/a\",response_code=\"0\",reporter=\"destination\""),
        BESIDE_ANOTHER("nginx_ingress_controller_request_duration_seconds",
                       "ingress=\"shop\",path=\"/a\",status=\"5xx\""),
        BESIDE_ANOTHER("http_request_duration_seconds",
                       "endpoint=\"web\",route=\"/a\",status_code=\"503\"")};
    for (size_t i = 0; i < sizeof scrapes / sizeof scrapes[0]; i++) {
        service_metrics found = metrics_in(scrapes[i], NULL);
        assert_string_equal(found.routes[0].name, "/a");
        assert_close(found.routes[0].failed.total, 9);
        assert_true(isnan(found.duration));
        free_service_metrics(&found);
    }
}

#define RESULT(series)                                                                             \
    "{\"status\":\"success\",\"data\":{\"resultType\":\"matrix\",\"result\":[" series "]}}"
#define VALUES(labels, first, second, third)                                                       \
    "{\"metric\":{" labels "},\"values\":[[1000,\"" first "\"],[1010,\"" second                    \
    "\"],[1020,\"" third "\"]]}"

static void a_range_query_gives_each_route_s_rate(void **state) {
    (void)state;
    service_metrics found =
        metrics_in(RESULT(VALUES("\"le\":\"0.1\",\"route\":\"/a\"", "1", "2", "3") "," VALUES(
                       "\"le\":\"+Inf\",\"route\":\"/a\"", "2", "4",
                       "6") "," VALUES("\"le\":\"0.1\",\"route\":\"/b\"", "1", "1", "1")),
                   NULL);
    assert_int_equal(found.route_count, 2);
    assert_close(found.duration, 30);
    assert_close(found.routes[0].succeeded.total, 120);
    assert_close(found.routes[0].succeeded.points[0].rank, 60);
    assert_int_equal(found.routes[0].rate_count, 3);
    assert_close(found.routes[0].rates[2].rate, 6);
    free_service_metrics(&found);
}

static void assert_points(const char *text, const rate_point *expected, size_t count) {
    char path[] = "series-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    fputs(text, file);
    fclose(file);
    rate_series series;
    problem why;
    bool is_read = read_rate_file(path, &(file_hints){0}, &series, &why);
    unlink(path);
    assert_int_equal(is_read ? series.count : 0, count);
    for (size_t i = 0; i < count; i++) {
        assert_close(series.points[i].time, expected[i].time);
        assert_close(series.points[i].rate, expected[i].rate);
    }
    free_rate_series(&series);
}

static void a_rate_s_file_gives_points(void **state) {
    (void)state;
    const rate_point ramp[] = {{0, 3}, {10, 5}, {20, 7}};
    assert_points(
        RESULT(VALUES("\"pod\":\"a\"", "1", "2", "3") "," VALUES("\"pod\":\"b\"", "2", "3", "4")),
        ramp, 3);
    assert_points("time_s,rate_per_s\n0,3\n10,5\n20,7\n", ramp, 3);
    assert_points("Time;rpm\n12:00:20;420\n12:00:10;300\n12:00:00;180\n", ramp, 3);

    const rate_point jump[] = {{0, 3}, {10, 3}, {10, 9}, {25, 9}};
    assert_points("time_s,rate_per_s\n0,3\n10,3\n10,9\n25,9\n", jump, 4);

    const rate_point counter[] = {{0, 3}, {10, 2}};
    assert_points(RESULT(VALUES("\"__name__\":\"requests_total\"", "500", "530", "20")), counter,
                  2);

    const rate_point levels[] = {{0, 1},   {60, 1},  {60, 2},  {120, 2},
                                 {120, 0}, {180, 0}, {180, 3}, {240, 3}};
    assert_points("minute,count\n2024-05-01 12:00,60\n2024-05-01 12:01,120\n2024-05-01 12:03,180\n",
                  levels, 8);

    assert_points("time,latency_ms\n2024-05-01 12:00:00,5\n2024-05-01 12:00:07,5\n", NULL, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_proxy_s_log_has_replicas_queues_and_connections),
        cmocka_unit_test(the_replica_is_the_one_that_answered),
        cmocka_unit_test(two_scrapes_give_what_happened_between_them),
        cmocka_unit_test(each_library_s_names_are_known),
        cmocka_unit_test(a_range_query_gives_each_route_s_rate),
        cmocka_unit_test(a_rate_s_file_gives_points),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
