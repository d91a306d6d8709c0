"""Turns the steps of public decompositions into typed look-ups.

These rules only label training data. Nothing here runs when a question is answered.
"""

import re

from manyhop.learning.training.plans import words

_NOUNS = {
    "person": """person man woman actor actress singer director author writer player president
        king queen leader founder father mother son daughter wife husband spouse brother sister
        composer producer artist musician politician coach member guitarist drummer vocalist
        rapper songwriter novelist poet footballer manager governor senator minister emperor
        scientist physicist host star creator performer comedian filmmaker journalist officer
        general ceo mayor architect painter driver quarterback wrestler boxer explorer child
        screenwriter philosopher businessman athlete professor frontman ruler inventor""",
    "org": """company band team university college school club organization organisation label
        network party group agency corporation studio publisher airline manufacturer institution
        firm bank duo employer broadcaster league chain developer conglomerate retailer""",
    "place": """city country state county town village place region island river continent
        province district location nation capital area lake mountain borough municipality street
        birthplace neighborhood suburb territory ocean sea headquarters hometown stadium""",
    "date": "year date month day decade century birthday birthdate",
    "number": """population number percentage percent amount age height length size capacity
        elevation distance cost rate rank ranking""",
    "text": """type kind genre profession occupation role reason cause purpose meaning job style
        position goal term form""",
}
_TYPE_OF = {noun: kind for kind, nouns in _NOUNS.items() for noun in nouns.split()}
_ENDS_PHRASE = "of|that|who|which|in|for|by|did|does|do|is|was|are|were|has|had|to|from|with|on"
WH = re.compile(r"\b(who|whom|whose|what|which|when|where|why|how)\b", re.IGNORECASE)
AUXILIARY = re.compile(r"(is|are|was|were|do|does|did|has|have|can)\b", re.IGNORECASE)

RELATIONS = {
    "author": "person Who wrote {}?",
    "award received": "name What award did {} receive?",
    "capital": "place What is the capital of {}?",
    "capital of": "place What is {} the capital of?",
    "cast member": "person Who starred in {}?",
    "cause of death": "text What did {} die of?",
    "child": "person Who is the child of {}?",
    "composer": "person Who composed {}?",
    "continent": "place Which continent is {} in?",
    "country": "place Which country is {} in?",
    "country of citizenship": "place Which country is {} from?",
    "country of origin": "place Which country is {} from?",
    "creator": "person Who created {}?",
    "date of birth": "date When was {} born?",
    "date of death": "date When did {} die?",
    "developer": "org Who developed {}?",
    "director": "person Who directed {}?",
    "distributed by": "org Who distributed {}?",
    "educated at": "org Where did {} study?",
    "employer": "org Who did {} work for?",
    "father": "person Who is the father of {}?",
    "followed by": "name What followed {}?",
    "founded by": "person Who founded {}?",
    "genre": "text What genre is {}?",
    "headquarters location": "place Where is {} headquartered?",
    "inception": "date When was {} founded?",
    "instance of": "text What is {}?",
    "instrument": "text What instrument does {} play?",
    "languages spoken, written or signed": "name What language did {} speak?",
    "located in or next to body of water": "place Which body of water is {} by?",
    "located in the administrative territorial entity": "place Where is {} located?",
    "located on terrain feature": "place Where is {} located?",
    "location": "place Where is {}?",
    "location of formation": "place Where was {} formed?",
    "lyrics by": "person Who wrote the lyrics of {}?",
    "manufacturer": "org Who manufactured {}?",
    "member of": "org What is {} a member of?",
    "member of political party": "org Which party does {} belong to?",
    "member of sports team": "org Which team did {} play for?",
    "military branch": "org Which military branch is {} in?",
    "mother": "person Who is the mother of {}?",
    "mouth of the watercourse": "place What does {} flow into?",
    "named after": "name What is {} named after?",
    "operator": "org Who operates {}?",
    "original broadcaster": "org Which network broadcast {}?",
    "owned by": "org Who owns {}?",
    "part of": "name What is {} part of?",
    "performer": "person Who performed {}?",
    "place of birth": "place Where was {} born?",
    "place of death": "place Where did {} die?",
    "producer": "person Who produced {}?",
    "publication date": "date When was {} released?",
    "publisher": "org Who published {}?",
    "record label": "org What record label is {} on?",
    "residence": "place Where did {} live?",
    "screenwriter": "person Who wrote {}?",
    "shares border with": "place What borders {}?",
    "sibling": "person Who is the sibling of {}?",
    "spouse": "person Who is the spouse of {}?",
    "work location": "place Where did {} work?",
}

_OPERATORS = {
    "oldest": "older|oldest",
    "youngest": "younger|youngest|newer",
    "earliest": "first|earlier|earliest|before",
    "latest": "later|latest|last|recently|recent",
    "smallest": "fewer|fewest|less|smaller|shorter|lower",
    "largest": "more|most|larger|largest|bigger|taller|higher|longer|greater|greatest",
}


def comparison(question: str) -> str | None:
    """The reducer that the question's own word asks for."""
    found = (name for name, cues in _OPERATORS.items() if re.search(rf"\b({cues})\b", question))
    return next(found, None)


def noun_type(phrase: str) -> str:
    """The answer type of a noun phrase, by the last known noun of its head."""
    phrase = re.sub(r"^(the )?(full )?name of ", "", phrase)
    head = words(re.split(rf"\b(?:{_ENDS_PHRASE}|where|whose)\b", phrase)[0])
    return next((_TYPE_OF[word] for word in reversed(head) if word in _TYPE_OF), "name")


def answer_type(question: str) -> str:
    found = list(WH.finditer(question))
    if AUXILIARY.match(question) and " or " not in question:
        return "yesno"
    if not found:
        return "name"
    # A wh-word in the middle of a sentence is most often a relative pronoun.
    asking = next((m for m in found if m.start() < 7 or m[0].lower() == "what"), found[-1])
    word, rest = asking[0].lower(), question[asking.end() :].strip()
    if word == "how":
        return "number" if re.match("many|much|long|old|far|tall|big|high|large", rest) else "text"
    if word in ("what", "which"):
        return noun_type(re.sub(r"^('s|is|was|are|were) ", "", rest))
    return {"when": "date", "where": "place", "why": "text"}.get(word, "person")


def tidy(text: str) -> str:
    text = re.sub(r" +([,?]|'s\b)", r"\1", " ".join(text.split())).rstrip("?. ")
    return f"{text[:1].upper()}{text[1:]}?"


def lookup(question: str) -> str:
    question = tidy(question)
    return f"{answer_type(question)} {question}"


def from_fragment(fragment: str) -> str:
    """A look-up for a step that may be only a noun phrase, such as "the author of #1"."""
    if WH.match(fragment) or AUXILIARY.match(fragment) or re.search(r"\bwhat\b", fragment):
        return lookup(fragment)
    kind = noun_type(fragment)
    article = "" if re.match(r"(the|an?) |#|\S+( \S+)? ?'s", fragment, re.IGNORECASE) else "the "
    return f"{kind} " + tidy(f"{'Who' if kind == 'person' else 'What'} is {article}{fragment}")


def from_relation(subject: str, relation: str, question: str, *, last: bool) -> str | None:
    """A look-up for a triple, in the question's own word where it has a closer one."""
    unit = re.search(r"\b(county|district|province|state|region|municipality|city)\b", question)
    if relation == "spouse" and (partner := re.search(r"\b(husband|wife)\b", question)):
        return f"person Who is the {partner[0]} of {subject}?"
    if relation == "country of citizenship" and "nationality" in question:
        return f"name What nationality is {subject}?"
    if unit and (last or not subject.startswith("#")):
        if relation == "located in the administrative territorial entity":
            return f"place Which {unit[0]} is {subject} in?"
        if relation == "shares border with":
            return f"place Which {unit[0]} borders {subject}?"
    return RELATIONS[relation].format(subject) if relation in RELATIONS else None
