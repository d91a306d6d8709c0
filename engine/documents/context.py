"""What a document is called, what it is about and when it was issued."""

import datetime
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from manyhop.client.types import Scalar
from manyhop.engine.documents.blocks import Block, Grid, Heading, Parsed, Prose
from manyhop.engine.documents.dates import find_dates
from manyhop.engine.documents.splitting import LIST_MARK, clip, count_words, sentences

_SUBJECT_WORDS = 30
_FIELD = re.compile(r"([^\W\d][\w /&-]{0,24}?)\s*(?::\s+|：\s*)(\S.*)")
_MARKUP = re.compile(rf"^[ \t>]*(?:{LIST_MARK})?|\*+|`|(?<!\w)_+|_+(?!\w)|!?\[(?=[^\]]*\]\()", re.M)
_LINK_TARGET = re.compile(r"\]\([^)]*\)")
_ROUTING = {"cc", "bcc", "reply-to", "message-id", "mime-version", "content-type", "subject"}
_GREETING = re.compile(r"(?:dear|hi|hello|good morning|各位|尊敬的)\b.{0,40}|.{0,30}[,，]", re.I)
_INTRODUCTION = re.compile(
    r"\W*+[\d.]*\s*(?:summary|overview|introduction|purpose|abstract|about|概述|摘要|简介|目的)",
    re.I,
)
_DATE_KEY = re.compile(r"effective|^date|issued|publish|updated|modified|sent|created|日期", re.I)
_EFFECTIVE = r"effective|effect|in force|valid|appl(?:y|ies) from|生效|施行|实施|执行"
_ENDING = re.compile(r"\b(?:until|to|through|expires?|ends?|due)(?: on)?\W*$", re.I)
_ISSUED = (
    r"\b(?:issued?|dated?|published|posted|updated|revised|reviewed|approved|adopted|sent|held"
    r"|signed|version|as (?:of|at)|correct at)\b|发布|日期|印发|修订|更新"
)


def plain(text: str) -> str:
    """Without Markdown's emphasis, bullets and link targets."""
    return _LINK_TARGET.sub("", _MARKUP.sub("", text))


def header_fields(text: str) -> list[tuple[str, str]]:
    """The `Key: value` lines of a text that consists mostly of them."""
    lines = [line.strip() for line in plain(text[:2000]).splitlines() if line.strip()]
    fields = [(match[1], match[2]) for line in lines if (match := _FIELD.fullmatch(line))]
    return fields if 2 * len(fields) > len(lines) else []


def title_heading(blocks: Sequence[Block]) -> Heading | None:
    """The opening heading, unless it is merely the first of several sections."""
    headings = [(at, block) for at, block in enumerate(blocks) if isinstance(block, Heading)]
    if not headings:
        return None
    at, first = headings[0]
    if any(isinstance(b, Grid) or count_words(b.text) > 25 for b in blocks[:at]) or at > 2:
        return None
    peers = [position for position, other in headings[1:] if other.level <= first.level]
    return first if not peers or peers[0] == at + 1 else None


def title_from_name(source: str) -> str:
    words = re.sub(r"(?:_|(?<!\d)-|-(?!\d)|\s)+", " ", PurePath(source).stem).strip()
    return words[:1].upper() + words[1:]


def opening(blocks: Sequence[Block]) -> list[str]:
    """The prose that speaks for the whole document: what precedes its sections, or a summary."""
    texts: list[str] = []
    for block in blocks[:12]:
        if isinstance(block, Prose):
            texts.append(block.text[:2000])
        elif isinstance(block, Grid):
            if not texts and len(block.rows) <= 10 and {len(r.cells) for r in block.rows} == {2}:
                pairs = [row.cells for row in block.rows if _DATE_KEY.search(row.cells[0])]
                texts += [f"{key.rstrip(':')}: {value}" for key, value in pairs]
            break
        elif texts or not _INTRODUCTION.match(block.text):
            break
    return texts


def subject_of(texts: Sequence[str]) -> str:
    """The header fields, or else the first sentence and, while that is very short, the next."""
    parts: list[str] = []
    for text in texts:
        fields = header_fields(text)
        if len(fields) > 1 or (fields and len(sentences(text)) == 1):
            parts += [f"{k}: {v.rstrip('.')}." for k, v in fields if k.lower() not in _ROUTING]
            continue
        for sentence in sentences(plain(text)):
            if count_words(" ".join(parts)) >= 5:
                break
            if not _GREETING.fullmatch(sentence):
                parts.append(sentence if sentence[-1] in ".!?。！？:：" else f"{sentence}.")
        if count_words(" ".join(parts)) >= 5:
            break
    while len(parts) > 1 and count_words(" ".join(parts)) > _SUBJECT_WORDS:
        parts.pop()
    return clip(" ".join(parts), _SUBJECT_WORDS, 70)


def _first_date(text: str, order: str) -> datetime.date | None:
    return next((date for spelt in find_dates(text) if (date := spelt.read(order))), None)


def _stated_date(metadata: Mapping[str, Scalar], order: str) -> datetime.date | None:
    keys = sorted(filter(_DATE_KEY.search, metadata), key=lambda k: "effective" not in k.lower())
    return next(filter(None, (_first_date(str(metadata[key]), order) for key in keys)), None)


def _opening_date(texts: Sequence[str], order: str) -> datetime.date | None:
    """A date counts only with a cue, or on a line of its own: prose is full of other dates."""
    lines = [s for text in texts[:6] for line in plain(text).splitlines() for s in sentences(line)]
    dated = [(line, found) for line in lines[:14] if (found := find_dates(line))]
    for cue in (_EFFECTIVE, _ISSUED):
        for line, found in dated:
            for spelt in found:
                # Chinese puts the verb after the date.
                near = line[max(0, spelt.start - 45) : spelt.start]
                near += "" if line.isascii() else line[spelt.end : spelt.end + 6]
                ends = _ENDING.search(near)
                if re.search(cue, near, re.I) and not ends and (date := spelt.read(order)):
                    return date
    for line, (spelt, *_) in dated:
        before, after = line[: spelt.start], line[spelt.end :]
        if _ENDING.search(before):
            continue
        dateline = count_words(before) <= 3 and re.match(r"\s*(?:\(\w+\)\s*)?[-–—]", after)
        if dateline or (count_words(before + after) <= 4 and not re.search("[:：]\\D", line)):
            return spelt.read(order)
    return None


def date_of(
    parsed: Parsed, title: str, texts: Sequence[str], source: str, order: str
) -> datetime.date | None:
    """A month or a year alone stands for its first day."""
    stated = _stated_date(parsed.metadata, order)
    if stated or parsed.record_id is not None:
        return stated or (_opening_date(texts, order) if "\n" in "\n".join(texts) else None)
    name = re.sub(r"(?<!\d)(20\d\d)(\d\d)(\d\d)(?!\d)", r"\1-\2-\3", PurePath(source).stem)
    name = name.replace("_", "-")
    date = _opening_date(texts, order) or _first_date(title, order) or _first_date(name, order)
    if date is None and (year := re.search(r"(?<![\w-])(?:19|20)\d\d(?![\d-])", title)):
        return datetime.date(int(year[0]), 1, 1)
    return date
