#include "completions.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void option_printer(const option_spec *spec, const char *choices);

static bool takes_file(const option_spec *spec) {
    return slice_is_any(slice_of(spec->value), "PATH FILE");
}

static bool accepts(const command *owner, const option_spec *spec, slice value) {
    size_t offset = 0;
    find_option(owner->groups, slice_of(spec->name), &offset);
    char *settings = allocate(1, owner->settings_size);
    problem ignored;
    const bool accepted = spec->read(value, settings + offset, &ignored);
    free(settings);
    return accepted;
}

/* The words of an option's help that its own reader accepts, unless it accepts any. NULL if none.
 */
static char *choices_of(const command *owner, const option_spec *spec) {
    if (!spec->value || accepts(owner, spec, slice_of("unheard-of"))) {
        return NULL;
    }
    char *choices = NULL;
    for (const char *at = spec->help; *at; at += strspn(at, " ,;:()")) {
        const slice word = {at, strcspn(at, " ,;:()")};
        const bool is_plain = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789-") == word.size;
        if (is_plain && is_small_letter(*at) && accepts(owner, spec, word) &&
            !(choices && slice_is_any(word, choices))) {
            append(&choices, "%s%.*s", choices ? " " : "", (int)word.size, word.data);
        }
        at += word.size;
    }
    return choices;
}

static void print_options(const command *owner, option_printer *print) {
    for (const option_group *group = owner->groups; group->title; group++) {
        for (const option_spec *spec = group->options; spec->name; spec++) {
            char *choices = choices_of(owner, spec);
            print(spec, choices);
            free(choices);
        }
    }
}

static bool opens_family(const command *const *each, const command *const *commands) {
    return each == commands || strcmp(each[-1]->family, each[0]->family) != 0;
}

/* Bash */

static const char bash_opening[] =
    "# Completion of kapasite for bash. This file is generated.\n"
    "# shellcheck shell=bash\n"
    "_kapasite() {\n"
    "    local word=$2 before=$3 words='' files='' option\n"
    "    local -A options=()\n"
    "    # Bash makes three words of --name=value.\n"
    "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    case \"${COMP_WORDS[*]:1:COMP_CWORD - 1} \" in\n";

static const char bash_closing[] =
    "    esac\n"
    "    if [[ $before == file || $before == : && ${COMP_WORDS[COMP_CWORD - 2]} == file ]]; then\n"
    "        files=yes\n"
    "    elif [[ ${options[${before:-none}]-} ]]; then\n"
    "        option=${options[$before]}\n"
    "        [[ $option == file ]] && files=yes || files=''\n"
    "        [[ $option != one\\ of* ]] || words=${option#one of}\n"
    "    elif ((${#options[@]} > 0)) && [[ $word == -* || -z $files ]]; then\n"
    "        words=${!options[*]} files=''\n"
    "    fi\n"
    "    if [[ $files ]]; then\n"
    "        compopt -o filenames 2>/dev/null\n"
    "        mapfile -t COMPREPLY < <(compgen -f -- \"$word\")\n"
    "    else\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
    "    fi\n"
    "}\n"
    "complete -F _kapasite kapasite\n";

static void print_bash_option(const option_spec *spec, const char *choices) {
    const char *kind = !spec->value ? "" : takes_file(spec) ? "file" : "one of ";
    printf("            [--%s]='%s%s'\n", spec->name, kind, choices ? choices : "");
}

void print_bash_completion(const command *const *commands) {
    printf("%s    ' ') words='--help --version", bash_opening);
    for (const command *const *each = commands; *each; each++) {
        if (opens_family(each, commands)) {
            printf(" %s", (*each)->family);
        }
    }
    for (const command *const *each = commands; *each; each++) {
        if (opens_family(each, commands)) {
            printf("' ;;\n    '%s ') words='--help", (*each)->family);
        }
        printf(" %s", (*each)->name);
    }
    puts("' ;;");
    for (const command *const *each = commands; *each; each++) {
        printf("    '%s %s '*)\n        files=%s\n        options=(\n", (*each)->family,
               (*each)->name, (*each)->operand ? "yes" : "''");
        print_options(*each, print_bash_option);
        puts("            [--help]=''\n        ) ;;");
    }
    fputs(bash_closing, stdout);
}

/* Zsh */

/* Prints `text` for a specification of _arguments that stands in single quotes. */
static void print_zsh_text(const char *text) {
    for (; *text; text++) {
        if (*text == '\'') {
            fputs("'\\''", stdout);
        } else {
            printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
        }
    }
}

static void print_zsh_option(const option_spec *spec, const char *choices) {
    printf("        '*--%s%s[", spec->name, spec->value ? "=" : "");
    print_zsh_text(spec->help);
    putchar(']');
    if (spec->value) {
        putchar(':');
        print_zsh_text(spec->value);
        if (choices) {
            printf(":(%s)", choices);
        } else {
            fputs(takes_file(spec) ? ":_files" : ":{compset -P file\\: && _files}", stdout);
        }
    }
    puts("' \\");
}

static void print_zsh_names(const command *const *commands) {
    fputs("local -a names\ncase $CURRENT,$words[2] in\n2,*) names=(--help --version", stdout);
    for (const command *const *each = commands; *each; each++) {
        if (opens_family(each, commands)) {
            printf(" %s", (*each)->family);
        }
    }
    for (const command *const *each = commands; *each; each++) {
        if (opens_family(each, commands)) {
            printf(") ;;\n3,%s) names=(--help", (*each)->family);
        }
        printf("\n    '%s:", (*each)->name);
        print_zsh_text((*each)->summary);
        putchar('\'');
    }
    puts(") ;;\nesac\nif ((CURRENT <= 3)); then\n    _describe command names\n    return\nfi");
}

void print_zsh_completion(const command *const *commands) {
    puts("#compdef kapasite\n# Completion of kapasite for zsh. This file is generated.");
    print_zsh_names(commands);
    puts("local family=$words[2]\nshift 2 words\n((CURRENT -= 2))\ncase \"$family $words[1]\" in");
    for (const command *const *each = commands; *each; each++) {
        printf("'%s %s')\n    _arguments \\\n", (*each)->family, (*each)->name);
        print_options(*each, print_zsh_option);
        if ((*each)->operand) {
            printf("        '*:%s:_files' \\\n", (*each)->operand);
        }
        puts("        '--help[show this help]' ;;");
    }
    puts("esac");
}
