#include "man_page.h"

#include <kapasite/version.h>

#include <ctype.h>
#include <stdio.h>

static const char closing[] =
    ".SH VALUES\n"
    "A TIME or RATE needs a unit: 250us, 20ms, 1.5s, 5m, 1h; 300/s, 2k/s, 20/min.\n"
    "A SIZE is 512B, 64MB or 64MiB, and a SHARE is 30% or 0.3.\n"
    ".SH EXIT STATUS\n"
    "0 for an answer, 1 for bad input or a failed run, 2 for bad usage.\n"
    ".SH SEE ALSO\n"
    ".BR redis\\-cli (1)\n"
    ".PP\n"
    "The file formats, output keys and limits are in the manual of libkapasite, from\n"
    ".I docs/command.md\n"
    "on.\n";

/* Prints `text` as it is: nothing in it is taken for a request, or turned into a curly quote. */
static void print_literally(const char *text) {
    for (const char *at = text; *at; at++) {
        const bool starts_line = at == text || at[-1] == '\n';
        const char *escape = *at == '\\'                  ? "\\e"
                             : *at == '-'                 ? "\\-"
                             : *at == '\''                ? "\\(aq"
                             : *at == '.' && starts_line  ? "\\&."
                             : *at == '\n' && starts_line ? ".PP\n"
                                                          : NULL;
        if (escape) {
            fputs(escape, stdout);
        } else {
            putchar(*at);
        }
    }
}

static void print_sentence(const char *text) {
    putchar(toupper((unsigned char)text[0]));
    print_literally(text + 1);
    puts(".");
}

static void print_synopsis(const command *each) {
    printf("\\fBkapasite %s %s\\fR [\\fIOPTION\\fR]...", each->family, each->name);
    if (each->operand) {
        printf(" \\fI%s\\fR", each->operand);
    }
    putchar('\n');
}

static void print_option(const option_spec *spec) {
    fputs(".TP\n\\fB\\-\\-", stdout);
    print_literally(spec->name);
    if (spec->value) {
        fputs(" \\fI", stdout);
        print_literally(spec->value);
    }
    puts("\\fR");
    print_literally(spec->help);
    putchar('\n');
}

static const command *first_with(const command *const *commands, const option_spec *options) {
    for (;; commands++) {
        for (const option_group *group = (*commands)->groups; group->title; group++) {
            if (group->options == options) {
                return *commands;
            }
        }
    }
}

/* A group that several commands share is spelled out under the first, and only named after it. */
static void print_group(const option_group *group, const command *owner, const command *first) {
    fputs(".SS ", stdout);
    print_literally(group->title);
    putchar('\n');
    for (const option_spec *spec = group->options; spec->name; spec++) {
        if (first == owner) {
            print_option(spec);
        } else {
            fputs("\\%\\fB\\-\\-", stdout);
            print_literally(spec->name);
            puts(spec[1].name ? "\\fR," : "\\fR:");
        }
    }
    if (first != owner) {
        printf("as for\n.BR \"%s %s\" .\n", first->family, first->name);
    }
}

static void print_command(const command *each, const command *const *commands) {
    printf(".SH \"kapasite %s %s\"\n", each->family, each->name);
    print_sentence(each->summary);
    puts(".PP");
    print_literally(each->details);
    puts("\n.PP\n.EX");
    print_literally(each->examples);
    puts(".EE");
    for (const option_group *group = each->groups; group->title; group++) {
        print_group(group, each, first_with(commands, group->options));
    }
}

void print_man_page(const command *const *commands) {
    printf(".TH KAPASITE 1 \"\" \"kapasite %s\" \"User Commands\"\n.nh\n.ad l\n",
           kapasite_version());
    puts(".SH NAME\n"
         "kapasite \\- answer capacity questions about worker pools, services and TTL caches\n"
         ".SH SYNOPSIS\n.nf");
    for (const command *const *each = commands; *each; each++) {
        print_synopsis(*each);
    }
    puts("\\fBkapasite \\-\\-help\\fR|\\fB\\-\\-version\\fR\n.fi\n.SH DESCRIPTION\n"
         "Each command has a section below, and shows the same with\n.BR \\-\\-help .");
    for (const command *const *each = commands; *each; each++) {
        printf(".TP 18\n.B %s %s\n", (*each)->family, (*each)->name);
        print_sentence((*each)->summary);
    }
    for (const command *const *each = commands; *each; each++) {
        print_command(*each, commands);
    }
    fputs(closing, stdout);
}
