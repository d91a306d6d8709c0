"""Operator steps: plain code on the typed values of earlier steps."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial, reduce

from manyhop.engine.reasoning.arithmetic import calculate
from manyhop.engine.reasoning.sameness import same_value, shared_words
from manyhop.engine.reasoning.types import REFERENCE, AnswerType, Finding, Item, Solved, Task
from manyhop.engine.reasoning.values import Date, Quantity, in_one_unit, parse_date, parse_quantity
from manyhop.engine.verification.answer_types import asked_type
from manyhop.engine.verification.entities import term_set

# A formula with one of these changes units by itself.
_CONVERSION = re.compile(r"(?<![#\d.])(?:7|12|24|52|60|365|1000|3600)\b")
_PLAUSIBLE = 0.15
_COMPARED = re.compile(r" (than|before|after) ")


class _Unfit(ValueError):
    """The inputs are not what the operator needs."""


def run_operator(task: Task) -> Finding:
    """A finding with no value if an input is missing or of the wrong kind."""
    try:
        finding = _OPERATORS[task.step.operator or ""](task)
    except (ValueError, ArithmeticError) as error:
        return Finding(error="dependency", note=str(error))
    return finding if finding.confidence else finding.model_copy(update={"confidence": 1.0})


def _value(solved: Solved) -> str | None:
    return solved.finding.value if solved.finding and solved.state != "pruned" else None


def _items(task: Task) -> list[Item]:
    """The inputs one by one: a list's members, or each step's value under its label."""
    items: list[Item] = []
    asked: Counter[str] = Counter()
    for solved in task.inputs:
        if (value := _value(solved)) is None or solved.finding is None:
            raise _Unfit(f"step {solved.step.id} has no answer")
        # "The two Acme contracts" is one look-up asked twice, whose rival is the second answer.
        if repeats := asked[solved.step.text]:
            others = [r for r in solved.finding.rivals if r.about or r.relation == "conflicts"]
            if len(others) < repeats:
                raise _Unfit("two of the steps ask the same thing")
            value = others[repeats - 1].value
        asked[solved.step.text] += 1
        items += solved.finding.items or [Item(value=value, label=_label(solved, task))]
    return items


def _distinct(task: Task) -> list[Item]:
    """Of two steps that read the same words, one takes a plausible rival."""
    items, findings = _items(task), [solved.finding or Finding() for solved in task.inputs]
    if len(items) != 2 or len(findings) != 2 or items[0].value != items[1].value:
        return items
    # "A and B each cost £400" rightly gives one figure twice to a sum.
    is_sum = "+" in task.step.text
    if is_sum or not findings[0].supports or findings[0].supports != findings[1].supports:
        return items
    rivals = [(rival, n) for n, finding in enumerate(findings) for rival in finding.rivals[:1]]
    rivals = [pair for pair in rivals if pair[0].relation != "superseded"]
    rival, n = max(rivals, key=lambda pair: pair[0].confidence, default=(None, 0))
    if rival is None or rival.confidence < _PLAUSIBLE:
        raise _Unfit("two of the steps found the same fact")
    items[n] = items[n].model_copy(update={"value": rival.value})
    return items


def _label(solved: Solved, task: Task) -> str | None:
    """Without a label from the planner, the words that set the step apart from its siblings."""
    if solved.step.label:
        return re.sub(r"['’]s$|(?<=s)['’]$", "", solved.step.label)
    others = {w for s in task.inputs if s is not solved for w in s.step.text.rstrip("?").split()}
    words = solved.step.text.rstrip("?").split()
    own = [n for n, word in enumerate(words) if word not in others and "#" not in word]
    return " ".join(words[own[0] : own[-1] + 1]) if own and others else None


def _expects(task: Task) -> AnswerType:
    return task.inputs[0].step.expects


def _dates(values: Sequence[str]) -> list[Date]:
    dates = [date for value in values if (date := parse_date(value))]
    if len(dates) < len(values):
        raise _Unfit(f"{_listed(values)} are not all dates")
    return dates


def _amount(value: str) -> Quantity | None:
    """The 3 of "3 May 2005" is no amount."""
    quantity, date = parse_quantity(value), parse_date(value)
    is_in_date = (
        quantity and date and date.month and date.span[0] <= quantity.span[0] < date.span[1]
    )
    return None if is_in_date else quantity


def _quantities(values: Sequence[str]) -> list[Quantity]:
    found = [quantity for value in values if (quantity := _amount(value))]
    if len(found) < len(values):
        raise _Unfit(f"{_listed(values)} are not all numbers")
    return found


def _commensurable(values: Sequence[str]) -> list[Quantity]:
    if (quantities := in_one_unit(_quantities(values))) is None:
        raise _Unfit(f"{_listed(values)} are in units that cannot be compared")
    return quantities


def _is_dated(values: Sequence[str], task: Task) -> bool:
    dates = [parse_date(value) for value in values]
    if _expects(task) == "number":  # "How old" is often answered with a date.
        are_years = _asks_for_age(task) and all(
            re.fullmatch(r"(?:1[89]|20)\d\d", v) for v in values
        )
        return all(dates) and (are_years or not all(map(_amount, values)))
    return all(dates)


def _asks_for_age(task: Task) -> bool:
    return bool(re.match(r"How (?:old|long ha(?:s|ve))\b", task.inputs[0].step.text))


def _keys(values: Sequence[str], task: Task) -> Sequence[tuple[int | Decimal, ...]]:
    if _is_dated(values, task):
        dates = _dates(values)
        if not dates[0].parts_shared_with(*dates):
            raise _Unfit(f"{_listed(values)} state nothing that can be compared")
        return [date.parts_shared_with(*dates) for date in dates]
    return [(quantity.amount,) for quantity in _commensurable(values)]


def _listed(values: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(values[:-1]), *values[-1:])))


def _quote_names_all(task: Task) -> bool:
    """Then one figure may be that of each, as in "A and B both opened in 1990"."""
    quotes = " ".join(s.quote for one in task.inputs if one.finding for s in one.finding.supports)
    return all(term_set(_label(one, task) or "") <= term_set(quotes) for one in task.inputs)


def _extreme(task: Task, *, last_date: bool, last_number: bool, word: str) -> Finding:
    items = _items(task) if _quote_names_all(task) else _distinct(task)
    values = [item.value for item in items]
    keys = _keys(values, task)
    if _asks_for_age(task) and word in ("largest", "smallest"):
        last_date = not last_number
    best = (max if (last_date if _is_dated(values, task) else last_number) else min)(keys)
    winners = [item for item, key in zip(items, keys, strict=True) if key == best]
    names = list(dict.fromkeys(item.label or item.value for item in winners))
    note = f"Of {_listed(values)}, the {word} is {winners[0].value}."
    # "Did A sell more than B?" wants a yes or no, not the winner.
    question = task.question.casefold()
    joints = sorted(_COMPARED.finditer(question), key=lambda joint: joint[1] != "than")
    if joints and asked_type(task.question) == "yesno":
        name, first = names[0].casefold(), question[: joints[0].start()]
        labels = ((item.label or "").casefold() for item in items)
        is_part = any(name in label != name and label in first for label in labels)
        is_first = name in first and not is_part if name in question else winners[0] is items[0]
        is_turned = joints[0][1] == ("before" if last_date else "after")
        return _truth(len(names) == 1 and is_first != is_turned, note)
    if len(names) > 1:
        note = f"As far as the documents say, they tie at {winners[0].value}."
        return Finding(value=_listed(names), note=note, confidence=0.5)
    return Finding(value=names[0], note=note)


def _sort(task: Task) -> Finding:
    items = _items(task)
    keys = _keys([item.value for item in items], task)
    ordered = [items[n] for n in sorted(range(len(items)), key=keys.__getitem__)]
    names = tuple(Item(value=item.label or item.value) for item in ordered)
    note = f"In rising order: {_listed([item.value for item in ordered])}."
    return Finding(value=", ".join(name.value for name in names), items=names, note=note)


def _count(task: Task) -> Finding:
    values = [item.value for item in _items(task)]
    if _expects(task) == "yesno":
        values = [value for value in values if value == "yes"]
    elif len(values) == 1 and (stated := parse_quantity(values[0])) and stated.span[0] == 0:
        return Finding(value=str(stated))  # The document gave the count in place of the list.
    return Finding(value=str(len(values)), note=f"That makes {len(values)}.")


def _total(task: Task, *, word: str, of: Callable[[list[Decimal]], Decimal]) -> Finding:
    values = [item.value for item in _items(task)]
    if word == "difference" and _is_dated(values, task):
        return _interval(task, unit="years" if re.search(r"\byears?\b", task.question) else "days")
    quantities = _commensurable(values)
    result = quantities[0]._replace(amount=of([quantity.amount for quantity in quantities]))
    result = _as_asked(result, task)
    return Finding(value=str(result), note=f"The {word} of {_listed(values)} is {result}.")


def _unit_asked(task: Task) -> Quantity | None:
    unit = re.search(r"\bhow many (\w+)", task.question, re.IGNORECASE)
    return parse_quantity(f"1 {unit[1]}") if unit else None


def _as_asked(result: Quantity, task: Task) -> Quantity:
    """In minutes for "how many minutes", unless the formula has converted it already."""
    asked = _unit_asked(task)
    is_plain = not re.search("[*/]", task.step.text)
    if not (asked and is_plain and asked.dimension and asked.dimension == result.dimension):
        return result
    return asked._replace(amount=result.amount * result.size / asked.size)


def _truth(holds: bool, note: str | None = None) -> Finding:
    return Finding(value="yes" if holds else "no", note=note)


def _same(task: Task, *, wanted: bool) -> Finding:
    first, *others = values = [item.value for item in _items(task)]
    same = all(same_value(first, other, _expects(task)) for other in others)
    return _truth(same == wanted, f"{_listed(values)} {'agree' if same else 'differ'}.")


def _common(task: Task) -> Finding:
    """A look-up reads one of several things that a sentence lists, so the quotes count too."""
    values = [item.value for item in _items(task)]
    quotes = [
        " ".join([solved.finding.value or "", *(s.quote for s in solved.finding.supports)])
        for solved in task.inputs
        if solved.finding
    ]
    everywhere = (
        reduce(lambda kept, q: " ".join(shared_words(kept, q)), quotes, v) for v in values
    )
    if shared := max(everywhere, key=len):
        return Finding(value=shared, note=f"They have this in common: {shared}.")
    if all(same_value(values[0], value, _expects(task)) for value in values):
        return Finding(value=values[0])
    raise _Unfit("they have nothing in common")


def _logic(task: Task, *, decisive: str) -> Finding:
    """One "no" decides `all`, and one "yes" decides `any`, whatever else is missing."""
    if any(_value(solved) == decisive for solved in task.inputs):
        return Finding(value=decisive)
    values = [item.value for item in _items(task)]
    return _truth((decisive in values) == (decisive == "yes"))


def _which(task: Task) -> Finding:
    """The option for which the claim is best supported."""
    if any(solved.finding and solved.finding.items for solved in task.inputs):
        names = [item.label or "" for item in _items(task) if item.value == "yes"]
        return Finding(value=_listed(names) or None)

    def support(solved: Solved) -> float:
        finding = solved.finding or Finding()
        return finding.signals.get("entails", finding.confidence if _value(solved) else 0.0)

    best = max(task.inputs, key=support)
    if _value(best) in (None, "no"):
        raise _Unfit("no option is supported")
    return Finding(value=_label(best, task), confidence=1.0)


def _join(task: Task) -> Finding:
    parts = [
        f"{solved.step.label}: {value}" if solved.step.label else value
        for solved in task.inputs
        if (value := _value(solved))
    ]
    return Finding(value="; ".join(parts) or None)


def _by_step(task: Task) -> dict[int, str]:
    items = _distinct(task)
    if len(items) != len(task.inputs):
        raise _Unfit("a formula takes single values, not lists")
    return {solved.step.id: item.value for solved, item in zip(task.inputs, items, strict=True)}


def _evaluate(formula: str, values: dict[int, str]) -> Quantity:
    used = {int(n): values[int(n)] for n in REFERENCE.findall(formula)}
    scales, converts = "*" in formula or "/" in formula, _CONVERSION.search(formula)
    only_adds = not scales or not (converts or re.search(r"[*/] *[(#]", formula))
    quantities = (_commensurable if only_adds else _quantities)(list(used.values()))
    if not converts and len({quantity.dimension for quantity in quantities}) == 1:
        quantities = in_one_unit(quantities) or quantities
    amounts = {n: quantity.amount for n, quantity in zip(used, quantities, strict=True)}
    shares = [n for n, quantity in zip(used, quantities, strict=True) if quantity.unit == "%"]
    # The planner cannot know that a fee will turn out to be a percentage.
    if len(shares) < len(used) and not re.search(r"(?<![#\d.])(?:100|0?\.01)\b", formula):
        amounts |= {n: amounts[n] / 100 for n in shares}
    amount = calculate(REFERENCE.sub(lambda match: f"({amounts[int(match[1])]:f})", formula))
    if not quantities:
        return Quantity(amount)
    if only_adds and "*" not in formula:
        return quantities[0]._replace(amount=amount)
    # Dividing like by like leaves a ratio; any other product keeps the currency that went in.
    if re.search(r"/ *\(?#", formula) and len({q.dimension for q in quantities}) == 1:
        return Quantity(amount, unit="%" if re.search(r"\* *100\b", formula) else "")
    money = next((q for q in quantities if q.is_money), None)
    if money and not quantities[0].is_money and re.fullmatch(r" *#\d+ */ *#\d+ *", formula):
        raise _Unfit("a count divided by a price is no amount")
    sole = quantities[0] if len(quantities) == 1 else Quantity(amount)
    return (money or sole)._replace(amount=amount)


def _calc(task: Task) -> Finding:
    if any(
        solved.step.expects == "date" and (date := parse_date(_value(solved) or "")) and date.month
        for solved in task.inputs
    ):
        raise _Unfit("a date is no amount to calculate with")
    amounts = {n: parse_quantity(value) for n, value in _by_step(task).items()}
    for factors in re.findall(r"#(\d+) *\* *#(\d+)", task.step.text):
        if all((amount := amounts.get(int(n))) and amount.currency for n in factors):
            raise _Unfit("two sums of money cannot be multiplied")
    if ratio := re.fullmatch(r"calc #(\d+) */ *#(\d+)", task.step.text):
        measures = (*(amounts.get(int(n)) for n in ratio.groups()), _unit_asked(task))
        dimension, *others = (measure and measure.dimension for measure in measures)
        if dimension and others == [dimension] * 2:
            raise _Unfit("a ratio has no unit, and the question asks for one")
    result = str(_as_asked(_evaluate(task.step.text.removeprefix("calc"), _by_step(task)), task))
    if _expects(task) == "date" and re.fullmatch(r"\d,\d{3}", result):
        result = result.replace(",", "")
    return Finding(value=result, note=f"{task.text.removeprefix('calc ')} = {result}.")


def _test(task: Task) -> Finding:
    values = _by_step(task)
    parts = re.split(r" *([<>]=?|=+) *", task.step.text.removeprefix("test "))
    if len(parts) != 3:
        raise _Unfit("a test compares two sides")
    sides, sign = parts[::2], parts[1]
    if all(re.fullmatch(r"#?\d+", side) for side in sides):  # They may be dates.
        sides = [values[int(side[1:])] if side[0] == "#" else side for side in sides]
        one, other = _keys(sides, task)
    elif results := in_one_unit([_evaluate(side, values) for side in sides]):
        sides = list(map(str, results))
        one, other = ((round(result.amount, 6),) for result in results)
    else:
        raise _Unfit("the two sides are in units that cannot be compared")
    actual = "=" if one == other else "<" if one < other else ">"
    return _truth(actual in sign, f"{sides[0]} {actual} {sides[1]}.")


def _interval(task: Task, *, unit: str) -> Finding:
    values = [item.value for item in _items(task)]
    dates = _dates(values)
    if len(dates) != 2:
        raise _Unfit(f"counting {unit} takes two dates")
    start, end = sorted(dates, key=lambda date: date.parts_shared_with(*dates))
    year = start.year or end.year
    if unit == "years" and start.year and end.year:
        unfinished = end.parts_shared_with(start)[1:] < start.parts_shared_with(end)[1:]
        count = end.year - start.year - unfinished
    elif (
        unit == "days" and (first := start.exact(year or 2001)) and (last := end.exact(first.year))
    ):
        count = abs((last - first).days)
    else:
        raise _Unfit(f"{_listed(values)} are not exact enough to count {unit}")
    return Finding(value=f"{count} {unit}", note=f"{_listed(values)} are {count} {unit} apart.")


_OPERATORS: dict[str, Callable[[Task], Finding]] = {
    "earliest": partial(_extreme, last_date=False, last_number=False, word="earliest"),
    "latest": partial(_extreme, last_date=True, last_number=True, word="latest"),
    "oldest": partial(_extreme, last_date=False, last_number=True, word="oldest"),
    "youngest": partial(_extreme, last_date=True, last_number=False, word="youngest"),
    "largest": partial(_extreme, last_date=True, last_number=True, word="largest"),
    "smallest": partial(_extreme, last_date=False, last_number=False, word="smallest"),
    "sort": _sort,
    "count": _count,
    "sum": partial(_total, word="sum", of=lambda amounts: sum(amounts, Decimal())),
    "mean": partial(_total, word="mean", of=lambda amounts: sum(amounts, Decimal()) / len(amounts)),
    "gap": partial(_total, word="difference", of=lambda amounts: max(amounts) - min(amounts)),
    "same": partial(_same, wanted=True),
    "differ": partial(_same, wanted=False),
    "common": _common,
    "all": partial(_logic, decisive="no"),
    "any": partial(_logic, decisive="yes"),
    "which": _which,
    "join": _join,
    "calc": _calc,
    "test": _test,
    "days": partial(_interval, unit="days"),
    "years": partial(_interval, unit="years"),
}
