"""Prints the abidw dump CURRENT without the fields that lie past each struct's end in BASELINE.

abidiff can then run with no suppression. Its own rule for appended fields also hides moved and
retyped ones.
"""

import sys
from xml.etree import ElementTree


def main(baseline: str, current: str) -> None:
    released_bits = {
        struct.get("name"): int(struct.attrib["size-in-bits"])
        for struct in ElementTree.parse(baseline).iterfind(".//class-decl[@size-in-bits]")
    }
    dump = ElementTree.parse(current)
    structs = dump.findall(".//class-decl[@size-in-bits]")
    if not structs or not released_bits:
        sys.exit("a dump has no types, so anything would pass: build with debug information")
    for struct in structs:
        bits = released_bits.get(struct.get("name"))
        if bits is not None and int(struct.attrib["size-in-bits"]) > bits:
            struct.set("size-in-bits", str(bits))
            for field in struct.findall("data-member"):
                if int(field.attrib["layout-offset-in-bits"]) >= bits:
                    struct.remove(field)
    # libabigail knows a dump by its first bytes, single quotes included.
    print(ElementTree.tostring(dump.getroot(), encoding="unicode").replace('"', "'"))


if __name__ == "__main__":
    main(*sys.argv[1:])
