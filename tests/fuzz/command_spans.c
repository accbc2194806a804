/* Files of traces and logs, all the way to a model file, which the model's reader must accept. */
#include "commands/fit/findings.h"
#include "commands/fit/sources.h"
#include "commands/fit/writer.h"
#include "read/model_file/reader.h"

#include <locale.h>
#include <stdlib.h>

static void write_and_read(const kk_fit *fit, const kk_fit_summary *summary, report *found) {
    fitted_model fitted = name_fitted(fit, summary);
    report_fitted(found, &fitted);
    model_text text = compose_model(&fitted, found, "model.yaml");
    document source = {0};
    kk_service *model = NULL;
    size_t late_changes = 0;
    problem why;
    if (!parse_document("model.yaml", text.files[text.count - 1].bytes, &source, &why) ||
        !read_model(&(model_source){&source, .second = 1e6}, &model, &late_changes, &why)) {
        fprintf(stderr, "%s\n", why.message);
        abort();
    }
    kk_service_destroy(model);
    free_document(&source);
    free_model_text(&text);
    free_fitted(&fitted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    setlocale(LC_CTYPE, "C.UTF-8");
    kk_fit *fit = NULL;
    kk_fit_create(NULL, &fit);
    report found = report_new("", NULL);
    line_reader lines;
    problem why;
    kk_fit_summary summary;
    log_list logs = {0};
    if (lines_open_memory(&lines, data, size, &why) &&
        read_source(fit, &lines, &(file_hints){0}, &found, &logs, &why) &&
        kk_fit_finish(fit, &summary, sizeof summary) == KAPASITE_OK && summary.operations) {
        write_and_read(fit, &summary, &found);
    }
    lines_close(&lines);
    free(logs.periods);
    report_free(&found);
    kk_fit_destroy(fit);
    return 0;
}
