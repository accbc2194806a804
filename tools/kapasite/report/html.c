/* The page is for someone who did not ask the question: the answer, its pictures, the doubts about
 * it, and then the details. */
#include "report/formats.h"

#include "report/svg.h"

#include <kapasite/version.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n";

/* clang-format off */
static const char page_style[] =
    ":root{color-scheme:light dark;--ink:#1c2430;--soft:#5a6575;--rule:#dde2e9;--paper:#fff;--tint:#f2f5f9}\n"
    "@media(prefers-color-scheme:dark){\n"
    " :root{--ink:#e6eaf0;--soft:#9ba6b5;--rule:#333c49;--paper:#14181f;--tint:#1e2530}}\n"
    "body{max-width:740px;margin:0 auto;padding:1.5rem 1rem;font:1rem/1.5 system-ui,sans-serif;\n"
    " color:var(--ink);background:var(--paper);overflow-wrap:anywhere}\n"
    "h1{font-size:1.5rem;margin:0}h2{font-size:1.25rem;margin:2.5rem 0 .5rem}\n"
    ".conclusion,.warning{padding:.75rem 1rem;background:var(--tint);border-left:4px solid #2a7ad4}\n"
    ".conclusion{font-size:1.1rem}.warning{border-color:#e0821a}\n"
    "figure{margin:1.5rem -8px;break-inside:avoid}\n"
    "svg{display:block;max-width:100%;height:auto;color:var(--ink)}svg.narrow{display:none}\n"
    ".paper{fill:var(--paper)}.halo{stroke:var(--paper)}.line:hover{stroke-width:4}\n"
    "dl{display:grid;grid-template-columns:max-content 1fr;gap:.2rem 1rem}dd{margin:0}\n"
    "dt,footer,thead{color:var(--soft)}footer{margin-top:2rem;font-size:.85rem}\n"
    ".scroll{overflow-x:auto;margin-bottom:1.25rem}\n"
    "table{border-collapse:collapse;font-size:.9rem;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.3rem 0 .3rem 1.1rem;text-align:right;border-bottom:1px solid var(--rule)}\n"
    "td{white-space:nowrap}thead th{font-weight:600;overflow-wrap:normal}\n"
    "tbody th{font-weight:400;min-width:4.5rem}\n"
    "th:first-child{padding-left:0;text-align:left;position:sticky;left:0;background:var(--paper)}\n"
    "@media screen and (max-width:600px){\n"
    " svg.wide{display:none}svg.narrow{display:block;width:100%;max-width:440px}\n"
    " table{font-size:.8rem}th,td{padding-left:.5rem}.conclusion{font-size:1rem}\n"
    " dl{display:block;font-size:.9rem}dd{margin-bottom:.4rem}}\n";
/* clang-format on */

static void write_table(FILE *out, const json_t *table) {
    fputs("<div class=\"scroll\"><table>\n<thead><tr>", out);
    for (size_t column = 0; column < table_width(table); column++) {
        write_between(out, "<th scope=\"col\">", cell_text(table, 0, column), "</th>");
    }
    fputs("</tr></thead>\n<tbody>\n", out);
    for (size_t row = 1; row < json_array_size(table); row++) {
        write_between(out, "<tr><th scope=\"row\">", cell_text(table, row, 0), "</th>");
        for (size_t column = 1; column < table_width(table); column++) {
            write_between(out, "<td>", cell_text(table, row, column), "</td>");
        }
        fputs("</tr>\n", out);
    }
    fputs("</tbody></table></div>\n", out);
}

static void write_warnings(FILE *out, const json_t *warnings) {
    if (json_array_size(warnings)) {
        fputs("<h2>Doubts</h2>\n", out);
    }
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        write_between(out, "<p class=\"warning\">Warning: ",
                      json_string_value(json_array_get(warnings, i)), "</p>\n");
    }
}

static void write_figures(FILE *out, const report *found) {
    fputs("<h2>Figures</h2>\n", out);
    for (size_t i = 0; i < json_array_size(found->tables); i++) {
        write_table(out, json_array_get(found->tables, i));
    }
    fputs("<dl>\n", out);
    for (size_t row = 0; row < json_array_size(found->facts); row++) {
        write_between(out, "<dt>", cell_text(found->facts, row, 0), "</dt>");
        write_between(out, "<dd>", cell_text(found->facts, row, 1), "</dd>\n");
    }
    fputs("</dl>\n", out);
}

static void write_opening_charts(FILE *out, const series *all) {
    plot *first = NULL;
    plot **end = &first;
    for (size_t i = 0; i < all->opening_charts; i++) {
        *end = series_plot(all, &all->layout->charts[i]);
        (*end)->across.label = "Time, in one run";
        (*end)->shares_axis = i > 0;
        end = &(*end)->next;
    }
    write_plots(out, first);
    plots_free(first);
}

static void write_over_time(FILE *out, const series *all) {
    fputs("<h2>Over time</h2>\n", out);
    for (const chart *wanted = all->layout->charts + all->opening_charts; wanted->title; wanted++) {
        plot *drawn = series_plot(all, wanted);
        write_plots(out, drawn);
        plots_free(drawn);
    }
}

void write_html(FILE *out, const report *found) {
    fputs(head, out);
    write_between(out, "<title>", found->title, "</title>\n");
    fprintf(out, "<style>\n%s</style>\n</head>\n<body>\n", page_style);
    write_between(out, "<h1>", found->title, "</h1>\n");
    write_between(out, "<p class=\"conclusion\">", found->conclusion, "</p>\n");
    write_opening_charts(out, &found->over_time);
    write_plots(out, found->plots);
    write_warnings(out, found->warnings);
    if (found->picture) {
        write_graph(out, found->picture);
    }
    for (const bar_chart *drawn = found->bars; drawn; drawn = drawn->next) {
        write_bar_chart(out, drawn);
    }
    write_figures(out, found);
    if (found->over_time.count) {
        write_over_time(out, &found->over_time);
    }
    fprintf(out, "<footer>Made by kapasite %s.</footer>\n</body>\n</html>\n", kapasite_version());
}
