"""From a passage to those of other documents, through the titles and rare names that it holds."""

from collections import defaultdict
from collections.abc import Sequence

from manyhop.engine.documents.types import Passage
from manyhop.engine.retrieval.fusion import PER_TITLE
from manyhop.engine.retrieval.identity import owner
from manyhop.engine.retrieval.inquiry import Inquiry
from manyhop.engine.retrieval.lookups import RARE_DOCUMENTS, Holders, Linked, as_keys
from manyhop.engine.retrieval.names.finding import Match, Scan, aliases
from manyhop.engine.retrieval.names.mentions import About, mentions


async def linked_ids(inquiry: Inquiry, sources: Sequence[Passage], most: int) -> list[list[str]]:
    found = await inquiry.find_names([Scan(source.text, cased=True) for source in sources])
    names = [
        list(dict.fromkeys([*(match.key for match in matches), *mentions(source)]))
        for source, matches in zip(sources, found, strict=True)
    ]
    titles = as_keys({match.key for matches in found for match in matches if match.titled})
    request = Linked(inquiry.scope, inquiry.version, titles, as_keys(set().union(*names)))
    holders: dict[int, Holders] = defaultdict(Holders)
    for reply in await inquiry.ask(request):
        for key, part in reply.items():
            holders[key].titled += part.titled
            holders[key].documents += part.documents
            holders[key].targets += part.targets
    linked = []
    for source, matches, keys in zip(sources, found, names, strict=True):
        ids = dict.fromkeys(
            _by_title(matches, holders) + _by_alias(matches, inquiry) + _by_name(keys, holders)
        )
        linked.append([id for id in ids if owner(id)[0] != source.document_id][:most])
    return linked


def _by_title(matches: list[Match], holders: dict[int, Holders]) -> list[str]:
    """A title that few documents mention says more; each title has one link before any has two."""
    ranked = [
        (turn, holders[match.key].documents, match.name.start, id)
        for match in matches
        if match.titled
        for turn, id in enumerate(sorted(set(holders[match.key].titled))[:PER_TITLE])
    ]
    return [id for *_, id in sorted(ranked)]


def _by_alias(matches: list[Match], inquiry: Inquiry) -> list[str]:
    """The passages that say what a code, abbreviation or role stands for."""
    return [
        alias.passage_id
        for match in matches
        for alias, _ in aliases(match.key, inquiry.facts)
        if alias.kind != "short" and (match.name.kind != "short" or alias.kind != "name")
    ]


def _by_name(keys: list[int], holders: dict[int, Holders]) -> list[str]:
    ranked = []
    for position, key in enumerate(keys):
        documents, targets = holders[key].documents, holders[key].targets
        if documents > RARE_DOCUMENTS:
            targets = [target for target in targets if target.about == About.DEFINES]
        if len(targets) <= RARE_DOCUMENTS:
            ranked += [(-about, documents, position, id) for id, about in targets]
    return [id for *_, id in sorted(ranked)]
