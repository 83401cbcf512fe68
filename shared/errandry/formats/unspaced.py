"""For the search of drafts: scripts in which spaces do not set each word apart. Passages use `terms`."""

import re

# Chinese, Japanese and Korean, whose words are mostly two characters long.
_SYLLABIC = (
    r"\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
# Thai, Lao, Tibetan, Burmese and Khmer; and Hebrew and Arabic, which join articles and prepositions to a word.
_ALPHABETIC = r"\u0e00-\u109f\u1780-\u17d3\u05d0-\u05ea\u0620-\u065f\u066e-\u06d3"
_MAX_PIECES = 32

UNSPACED = rf"[{_SYLLABIC}{_ALPHABETIC}\u3000-\u3004\u3008-\u303f\u30fb\uff01-\uff0f\uff1a-\uff1f]+"
"""A run of such text, with its punctuation. Python and Postgres read this pattern alike."""


def pieces(query: str) -> list[str]:
    """The overlapping pieces, each about a word long, of the unspaced text in `query`."""
    found = [
        run[start : start + length]
        for letters, length in ((_SYLLABIC, 2), (_ALPHABETIC, 4))
        for run in re.findall(f"[{letters}]+", query)
        for start in range(max(len(run) - length, 0) + 1)
    ]
    return list(dict.fromkeys(found))[:_MAX_PIECES]
