"""The installed man page and completions know all that --help does: test_manual.py PREFIX"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support.command_lines import options_in, subcommands

PREFIX = Path(sys.argv.pop())
COMMAND = PREFIX / "bin/kapasite"
HELP = {
    name: subprocess.check_output([COMMAND, *name.split(), "--help"], encoding="utf-8")
    for name in subcommands(COMMAND)
}

# Each script takes its completion file and lines to complete, and prints a line of words for each.
BASH = r"""
source "$1"
for line in "${@:2}"; do
    read -ra COMP_WORDS <<<"${line//[=:]/ & }"
    [[ $line != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _kapasite kapasite "${line##*[ =:]}" "${COMP_WORDS[COMP_CWORD - 1]}"
    echo "${COMPREPLY[*]}"
done
"""
# Zsh completes only at a terminal. There, ^X puts all matches on the line and ^Y shows the line.
ZSH = r"""
zmodload zsh/zpty
zpty shell TERM=dumb zsh -fi
zpty -w shell "fpath=(${(q)1:h} \$fpath); autoload -U compinit; compinit -uD; bindkey -e"
zpty -w shell 'zle -C all complete-word _generic; bindkey ^X all; unsetopt auto_remove_slash'
zpty -w shell 'zstyle ":completion:all:*" completer _all_matches _complete'
zpty -w shell 'zstyle ":completion:all:*" insert true'
zpty -w shell 'show() { print -r -- "<""<$BUFFER>"">"; BUFFER= }; zle -N show; bindkey ^Y show'
zpty -w shell 'print RE""ADY'
zpty -r shell reply '*READY*'
for line in "${@:2}"; do
    zpty -wn shell "$line"$'\C-X\C-Y'
    zpty -r shell reply '*>>*'
    print -r -- ${${${reply##*<<}%%>>*}#"${line% *} "}
done
"""
SHELLS = {
    "bash": (BASH, PREFIX / "share/bash-completion/completions/kapasite"),
    "zsh": (ZSH, PREFIX / "share/zsh/site-functions/_kapasite"),
}


def completions(shell: str, lines: list[str]) -> list[set[str]]:
    """Only the part of each word after --name= or file:, as the shells differ in that."""
    script, installed = SHELLS[shell]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sample.csv").touch()
        words = [shell, "-c", script, shell, str(installed), *(f"kapasite {line}" for line in lines)]
        output = subprocess.check_output(words, cwd=folder, encoding="utf-8", timeout=120)
    return [
        {re.split("[=:]", word.rstrip("="))[-1] for word in line.split()}
        for line in output.splitlines()
    ]


class Manual(unittest.TestCase):
    def test_the_man_page_shows_each_command_with_its_examples_and_options(self) -> None:
        mandoc = ["mandoc", "-Tascii", "-Werror", str(PREFIX / "share/man/man1/kapasite.1")]
        page = re.sub(".\b", "", subprocess.check_output(mandoc, encoding="utf-8"))
        sections = {part.partition("\n")[0]: part for part in re.split(r"\n(?=\S)", page)}
        for name, help_text in HELP.items():
            section = " ".join(sections[f"kapasite {name}"].split())
            for example in re.findall(r"^  kapasite .*", help_text, re.MULTILINE):
                self.assertIn(" ".join(example.split()), section)
            for option in options_in(help_text).keys() - {"--help"}:
                self.assertRegex(section, f" {option}[ ,:]")

    def test_the_shells_complete_commands_options_choices_and_files(self) -> None:
        expected = {f"{name} --": set(options_in(text)) for name, text in HELP.items()}
        expected |= {
            "po": {"pool"},
            "pool ru": {"run"},
            "ttl sim": {"simulate"},
            "pool run --workers 8 --format ": {"table", "json", "csv", "markdown"},
            "pool run --format=j": {"json"},
            "pool run --html s": {"sample.csv"},
            "pool run --call file:s": {"sample.csv"},
            "pool run --workers ": set(),
            "ttl replay --refill s": {"sample.csv"},
        }
        for shell in SHELLS:
            found = completions(shell, list(expected))
            self.assertEqual(len(found), len(expected))
            for (line, words), offered in zip(expected.items(), found):
                with self.subTest(f"{shell}: {line}"):
                    self.assertEqual(offered, words)


if __name__ == "__main__":
    unittest.main()
