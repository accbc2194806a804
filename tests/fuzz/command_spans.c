/* Traces, logs and metrics, all the way to a model file, which the model's reader must accept. */
#include "commands/fit/findings.h"
#include "commands/fit/sources.h"
#include "commands/fit/writer.h"
#include "read/model_file/reader.h"

#include <locale.h>
#include <stdlib.h>

static void write_and_read(const fitted_model *fitted, report *found) {
    model_output output = {.path = "model.yaml"};
    compose_model(fitted, found, &output);
    document source = {0};
    kk_service *model = NULL;
    size_t late_changes = 0;
    problem why;
    if (!parse_document("model.yaml", slice_of(output.files[output.count - 1].bytes), &source,
                        &why) ||
        !read_model(&(model_source){&source, .second = 1e6}, &model, &late_changes, &why)) {
        fprintf(stderr, "%s\n", why.message);
        abort();
    }
    kk_service_destroy(model);
    free_document(&source);
    free_model_output(&output);
}

static bool add_request(const kk_fit_request *taken, void *fit, problem *why) {
    return kk_fit_add_request(fit, taken) == KAPASITE_OK || FAIL(why, "refused");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    setlocale(LC_CTYPE, "C.UTF-8");
    FILE *file = tmpfile();
    if (!file || fwrite(data, 1, size, file) != size || fseek(file, 0, SEEK_SET) != 0) {
        abort();
    }
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
    kk_fit *fit = NULL;
    kk_fit_create(NULL, &fit);
    report found = report_new("", NULL);
    source_reader reader = {
        .fit = fit, .take = add_request, .context = fit, .takes_metrics = true, .found = &found};
    fitted_model fitted = {.fit = fit};
    problem why;
    if (read_sources(&reader, (const char *[]){path}, 1, &why) &&
        kk_fit_finish(fit, &fitted.summary, sizeof fitted.summary) == KAPASITE_OK &&
        kk_fit_make_service(fit, &fitted.model) == KAPASITE_OK &&
        report_fitted(&found, &fitted, &why)) {
        write_and_read(&fitted, &found);
    }
    kk_service_destroy(fitted.model);
    json_decref(reader.inputs);
    report_free(&found);
    kk_fit_destroy(fit);
    fclose(file);
    return 0;
}
