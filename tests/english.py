"""Finds English prose in what a Chinese learner sees."""

import re

_CODE = re.compile(
    r"(?s)```.*?```|`[^`\n]*`|\$\$.*?\$\$|\$[^$\n]*\$|<(code|pre|style|script)\b.*?</\1>|<[^<>]*>"
    r"|（[^（）]*）|\]\([^)\s]*\)"  # a term's English, and a link's target
)
# Names and technical terms stay English, but they come without these words.
_SMALL = (
    "the|an?|of|to|is|are|was|it|its|this|that|you|your|and|or|with|for|from|has|have|not|no|in|on"
)
_PROSE = re.compile(
    rf"(?i)(?<![\w.=-])(?:(?:{_SMALL}) [a-z]{{2,}}|[a-z]{{2,}} (?:{_SMALL}))(?![\w(=])"
)


def left_in(text):
    return _PROSE.findall(_CODE.sub("·", text))
