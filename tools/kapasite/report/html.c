#include "report/html.h"

#include "report/chart.h"
#include "report/markup.h"

#include <kapasite/version.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n";

static const char page_style[] =
    ":root{color-scheme:light "
    "dark;--ink:#1c2430;--soft:#5a6575;--rule:#dde2e9;--paper:#fff;--tint:#f2f5f9}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6eaf0;--soft:#9ba6b5;--rule:#333c49;--paper:#"
    "14181f;--tint:#1e2530}}\n"
    "body{max-width:68rem;margin:0 auto;padding:1.5rem 1rem;font:1rem/1.5 system-ui,sans-serif;"
    "color:var(--ink);background:var(--paper);overflow-wrap:anywhere}\n"
    "h1{font-size:1.6rem;margin:0}h2{font-size:1.15rem;margin:2rem 0 .5rem}\n"
    ".conclusion,.warning{padding:.75rem 1rem;background:var(--tint);border-left:4px solid "
    "#2a7ad4}\n"
    ".conclusion{font-size:1.1rem}.warning{border-color:#e0821a}\n"
    "dl{display:grid;grid-template-columns:max-content 1fr;gap:.2rem 1rem}dd{margin:0}\n"
    "dt,footer,thead{color:var(--soft)}footer{margin-top:2rem;font-size:.85rem}\n"
    ".scroll{overflow-x:auto;margin-bottom:1.25rem}\n"
    "table{border-collapse:collapse;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.3rem 0 .3rem 1.5rem;text-align:right;border-bottom:1px solid var(--rule)}\n"
    "th{font-weight:600}tbody th{font-weight:400}\n"
    "th:first-child{padding-left:0;text-align:left;position:sticky;left:0;background:var(--paper)}"
    "\n"
    "@media(max-width:30rem){table{font-size:.8rem}th,td{padding-left:.5rem}"
    "tbody th{white-space:normal;min-width:5.75rem}}\n";

static const char chart_style[] =
    ".charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(26rem,100%),1fr));gap:1."
    "5rem 2rem}\n"
    "figure{margin:0}figcaption{font-weight:600}\n"
    "figure ul{display:flex;flex-wrap:wrap;gap:0 "
    "1rem;margin:0;padding:0;list-style:none;font-size:.85rem}\n"
    "figure li:before{content:'';display:inline-block;width:1rem;margin:0 .35rem .2rem "
    "0;border-top:3px solid var(--c)}\n"
    "figure li.dashed:before{border-top-style:dotted}\n"
    ".plot{position:relative;height:13rem;margin:1rem 1.5rem 1.75rem 4.25rem}\n"
    ".plot span,.plot i,.plot svg{position:absolute}\n"
    ".plot i{font:.75rem/1 system-ui,sans-serif;color:var(--soft);white-space:nowrap}\n"
    ".bottom{width:100%;border-top:1px solid var(--rule)}.bottom i{right:100%;margin:-.4rem "
    ".4rem}\n"
    ".left{top:100%;height:.3rem;border-left:1px solid var(--soft)}.left "
    "i{top:.5rem;transform:translateX(-50%)}\n"
    "svg{width:100%;height:100%;overflow:visible}\n"
    "path{fill:none;stroke:var(--c);stroke-width:1.75;stroke-linejoin:round;stroke-linecap:round;"
    "vector-effect:non-scaling-stroke}\n"
    "path:hover{stroke-width:3.5}path.dashed{stroke-dasharray:2 5}\n"
    ".c0{--c:#2a7ad4}.c1{--c:#e0821a}.c2{--c:#1d9e74}.c3{--c:#d6477e}\n"
    ".c4{--c:#8a63d2}.c5{--c:#a8922a}.c6{--c:#35aec4}.c7{--c:#868e99}\n";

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

static void write_summary(FILE *out, const report *found) {
    write_between(out, "<h1>", found->title, "</h1>\n");
    write_between(out, "<p class=\"conclusion\">", found->conclusion, "</p>\n");
    for (size_t i = 0; i < json_array_size(found->warnings); i++) {
        write_between(out, "<p class=\"warning\">Warning: ",
                      json_string_value(json_array_get(found->warnings, i)), "</p>\n");
    }
    fputs("<dl>\n", out);
    for (size_t row = 0; row < json_array_size(found->facts); row++) {
        write_between(out, "<dt>", cell_text(found->facts, row, 0), "</dt>");
        write_between(out, "<dd>", cell_text(found->facts, row, 1), "</dd>\n");
    }
    fputs("</dl>\n<h2>Figures</h2>\n", out);
    for (size_t i = 0; i < json_array_size(found->tables); i++) {
        write_table(out, json_array_get(found->tables, i));
    }
}

void write_html(FILE *out, const report *found) {
    fputs(head, out);
    write_between(out, "<title>", found->title, "</title>\n");
    fprintf(out, "<style>\n%s%s</style>\n</head>\n<body>\n", page_style, chart_style);
    write_summary(out, found);
    fputs("<h2>Over time</h2>\n<div class=\"charts\">\n", out);
    for (const chart *drawn = found->over_time.layout->charts; drawn->title; drawn++) {
        write_chart(out, &found->over_time, drawn);
    }
    fprintf(out, "</div>\n<footer>Made by kapasite %s.</footer>\n</body>\n</html>\n",
            kapasite_version());
}
