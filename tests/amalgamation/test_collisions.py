"""Sources that could not simply be joined still work as one file."""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "cmake/amalgamation"))
from amalgamate import amalgamate

# Two sources have every kind of name in common, and members are named like functions.
TWIN = """#include "core/shared.h"
#include <kapasite/kapasite.h>
#include <string.h>
#define STEP @N@
#define STEPPED(x) (size(x) + STEP + base)
enum { FIRST = @N@, SECOND };
typedef enum colour { RED = @N@ } colour;
typedef int (*reader)(int);
typedef struct box { int size, base[FIRST]; reader read; int (*twice)(colour); } box;
static const int base = 10 * @N@, table[] = {FIRST, SECOND};
static int size(int x) { return x * @N@; }
static int twice(colour c) { return 2 * (int)c; }
int kb_twin@N@(void) {
    const struct box one = {.size = size(1), .read = size, .twice = twice};
    const shared other = {.size = (int)strlen("size")};
    return STEPPED(1) + one.size + (&one)->read(1) + one.twice(RED) + table[1] + other.size;
}
"""
TREE = {
    "include/kapasite/kapasite.h": "int kb_twin1(void), kb_twin2(void), kb_last(void);\n",
    "lib/core/shared.h": "#ifndef S\n#define S\ntypedef struct shared { int size; } shared;\n"
    "static inline int helper(void) { return 1; }\n#endif\n",
    "lib/core/one.c": TWIN.replace("@N@", "1"),
    "lib/ttl/one.c": TWIN.replace("@N@", "2"),
    "lib/core/seven.c": "const int kb_seven = 7;\n",
    "lib/ttl/own.h": "#include <kapasite/kapasite.h>\ntypedef struct shared { char seven; } shared;\n",
    # Its feature macro comes after others' system headers, and it reuses a header's names.
    "lib/ttl/last.c": "#define _GNU_SOURCE\n#include <string.h>\n"
    '#include "ttl/own.h"\n'
    "extern const int kb_seven;\n"
    "static int helper(void) { return (shared){.seven = (char)kb_seven}.seven; }\n"
    'int kb_last(void) { const int STEP = helper(); return STEP + *strchrnul("a", 98); }\n',
}
MAIN = """#include "kapasite.h"
int main(void) { return kb_twin1() != 22 || kb_twin2() != 39 || kb_last() != 7; }
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        for name, text in TREE.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")
        for name, text in zip(["kapasite.c", "kapasite.h", "main.c"], [*amalgamate(root), MAIN]):
            (root / name).write_text(text, encoding="utf-8")
        subprocess.check_call(["cc", "-std=c11", "-Wall", "-Werror", "kapasite.c", "main.c"], cwd=root)
        subprocess.check_call(root / "a.out")
