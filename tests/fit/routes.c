/* Folding requests into routes, and matching those with patterns. */
#include "support/test.h"

static void ids_and_queries_fold_away(void **state) {
    static const char *const cases[][2] = {
        {"get https://shop/item/7/?page=2", "GET /item/{id}"},
        {"/a//b/#top", "/a/b"},
        {"GET / HTTP/1.1", "GET /"},
        {"GET /u/123e4567-e89b-12d3-a456-426614174000/orders", "GET /u/{id}/orders"},
        {"GET /v2/oauth2/sha256", "GET /v2/oauth2/sha256"},
        {"GET /img/20412.png", "GET /img/{id}.png"},
        {"PUT /users/ada%40example.org", "PUT /users/{id}"},
        {"GET /sku/SKU-10442;jsessionid=1", "GET /sku/{id}"},
        {"GET /users/:name", "GET /users/:name"},
        {"shop.Orders/List", "shop.Orders/List"},
        {"load  order 1234", "load order {id}"},
        {"", ""},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char once[KK_FIT_MAX_NAME + 1];
        char twice[KK_FIT_MAX_NAME + 1];
        const size_t size = kk_route_fold(cases[i][0], strlen(cases[i][0]), once, sizeof once);
        assert_string_equal(once, cases[i][1]);
        assert_int_equal(kk_route_fold(once, size, twice, sizeof twice), size);
        assert_string_equal(twice, once);
    }
}

static void a_long_route_is_cut_between_characters(void **state) {
    char text[401] = "/";
    char folded[KK_FIT_MAX_NAME + 1];
    (void)state;
    for (size_t at = 1; at < sizeof text; at += 2) {
        text[at] = '\xc3';
        text[at + 1] = '\xbc';
    }
    assert_int_equal(kk_route_fold(text, sizeof text, folded, sizeof folded), KK_FIT_MAX_NAME - 1);
    assert_int_equal(kk_route_fold(NULL, 3, folded, sizeof folded), 0);
    assert_int_equal(kk_route_fold(text, 5, NULL, 0), 5);
    assert_int_equal(kk_route_fold(text, 5, folded, 5), 5);
    assert_string_equal(folded, "/\xc3\xbc");
}

static void a_more_exact_pattern_fits_better(void **state) {
    static const char *const best_first[] = {"GET /item/{id}", "/ITEM/{id}", "/item/<int:pk>",
                                             "/item/*",        "/item/**",   "*"};
    static const char *const misfits[] = {"POST /item/{id}", "/item", "/item/{id}/x", "item", NULL};
    (void)state;
    uint32_t before = UINT32_MAX;
    for (size_t i = 0; i < COUNT_OF(best_first); i++) {
        const uint32_t score = kk_route_match(best_first[i], "GET /item/{id}");
        assert_in_range(score, 1, before - 1);
        before = score;
    }
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        assert_int_equal(kk_route_match(misfits[i], "GET /item/{id}"), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_and_queries_fold_away),
        cmocka_unit_test(a_long_route_is_cut_between_characters),
        cmocka_unit_test(a_more_exact_pattern_fits_better),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
