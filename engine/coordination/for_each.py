"""A for-each step: one look-up per member of a list, gathered into a list again."""

from itertools import chain, zip_longest

from manyhop.engine.coordination import events as ev
from manyhop.engine.coordination.state import FIRST_CHILD, JobState, Node
from manyhop.engine.reasoning.planning.grammar import escaped
from manyhop.engine.reasoning.types import REFERENCE, Finding, Item


def spread(state: JobState, node: Node, most: int) -> ev.StepsAdded:
    """The look-ups. A "list" that came back as one value has that one member."""
    step = node.step
    inputs = {n: found for n in step.depends_on if (found := state.nodes[n].finding)}
    source = next((n for n, found in inputs.items() if found.items), step.depends_on[0])
    members = inputs[source].items or (Item(value=inputs[source].value or ""),)
    members = tuple(dict.fromkeys(members))

    def text(member: Item) -> str:
        return REFERENCE.sub(
            lambda m: escaped(member.value) if int(m[1]) == source else m[0], step.text
        )

    children = (
        step.model_copy(
            update={
                "id": step.id * FIRST_CHILD + n,
                "kind": "lookup",
                "text": text(member),
                "label": member.value,
            }
        )
        for n, member in enumerate(members[:most], 1)
    )
    return ev.StepsAdded(
        steps=tuple(children), parent=step.id, members=members[:most], left_out=len(members[most:])
    )


def gathered(state: JobState, node: Node) -> Finding:
    """Its own confidence is the share of members that have an answer."""
    items: list[Item] = []
    found, missing = [], []
    for child in (state.nodes[n] for n in node.children or ()):
        assert child.member
        # After a chain of for-each steps, an answer is still named after the first list's member.
        label = child.member.label or child.member.value
        if child.usable and child.finding and child.finding.value:
            found.append(child.finding)
            values = [item.value for item in child.finding.items] or [child.finding.value]
            items += [Item(value=value, label=label) for value in values]
        else:
            missing.append(label)
    warnings = [warning for finding in found for warning in finding.warnings]
    if missing:
        warnings.append(f"step {node.step.id} found nothing for {', '.join(missing)}")
    by_rank = chain.from_iterable(zip_longest(*(finding.evidence for finding in found)))
    return Finding(
        value="; ".join(f"{item.label}: {item.value}" for item in items) or None,
        items=tuple(items),
        confidence=len(found) / (len(found) + len(missing)),
        supports=tuple(dict.fromkeys(s for finding in found for s in finding.supports)),
        evidence=tuple(dict.fromkeys(filter(None, by_rank))),
        warnings=tuple(dict.fromkeys(warnings)),
    )
