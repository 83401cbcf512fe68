"""Times the tag parser from 10 KB to 10 MB, on ordinary and hostile replies, whole and in small chunks.

The parser is linear if each row's nanoseconds per character stay level.

    python benchmarks/tag_parser.py [--largest 10000000] [--chunk 4]
"""

import argparse
import time

from errandry.replies.tags import TagParser

# Name: (what opens the reply, what is repeated to fill it).
REPLIES = {
    "draft": ("<execution><title>T</title><draft>", "Thank you for meeting us today, Anna.\n"),
    "untagged": ("", "Thank you for meeting us today, Anna.\n"),
    "HTML draft": ("<draft>", "<li>x < 3 &amp; <b>bold</b></li>\n"),
    "only <": ("", "<"),
    "only whitespace": ("<draft>a", " \n"),
    "unfinished closers": ("<draft>", "</draf"),
    "unfinished flags": ("", "<missing_" + "a" * 127),
    "unfinished pseudo-code": ("", "{if <missing_"),
    "flags": ("", "<missing_a>no</missing_a>"),
    "openers": ("", "<execution>"),
    "fences": ("", "```xml\n"),
    "JSON escapes": ('<tool_arguments>{"q": "', '\\"'),
    "endless reasoning": ("<think>", "maybe </draft> "),
}


def seconds(text: str, chunk: int) -> float:
    """CPU time to feed the text and read the result."""
    started = time.process_time()
    parser = TagParser()
    for start in range(0, len(text), chunk):
        parser.feed(text[start : start + chunk])
    parser.close()
    _ = parser.reply
    return time.process_time() - started


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--largest", type=int, default=10_000_000, help="characters in the largest reply")
    options.add_argument("--chunk", type=int, default=4, help="characters in a small chunk")
    arguments = options.parse_args()
    sizes = [size for size in (10**4, 10**5, 10**6, 10**7) if size <= max(arguments.largest, 10**4)]

    print("Nanoseconds of CPU per character. Growth is the last column over the first.\n")
    print(f"| Reply | Fed | {' | '.join(f'{size // 1000:,} KB' for size in sizes)} | Growth |")
    print("| --- | --- |" + " ---: |" * (len(sizes) + 1))
    for name, (opening, filler) in REPLIES.items():
        texts = [(opening + filler * (size // len(filler) + 1))[:size] for size in sizes]
        for fed, chunk in (("whole", sizes[-1]), (f"by {arguments.chunk}", arguments.chunk)):
            # A short run is mostly noise, so those are repeated and their median taken.
            runs = [sorted(seconds(text, chunk) for _ in range(5 if len(text) < 10**6 else 1)) for text in texts]
            costs = [times[len(times) // 2] / size * 1e9 for times, size in zip(runs, sizes, strict=True)]
            cells = " | ".join(f"{cost:,.1f}" for cost in costs)
            print(f"| {name} | {fed} | {cells} | {costs[-1] / costs[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
