import pytest

from manyhop.engine.access import Scope

GLOSSARY = """# Shorthand

- **FD**: Finance Director.
- **CAT**: Cargo Assessment Team.
- **IT**: Information Technology.

The cat is not allowed in the stores.

| Code | Meaning |
|---|---|
| ZQ | Frozen points |
| K7 | Late driver |
"""
STAFF = """# Staff

| Name | Post | Floor |
|---|---|---|
| Orla Venn | Finance Director | 2 |
| Anna Berg | Head of IT | 3 |
"""


@pytest.mark.parametrize(
    ("text", "name", "alias"),
    [
        ("The Rolling Stock Panel (RSP) meets weekly.", "RSP", "Rolling Stock Panel"),
        ("We keep a safety data sheet (SDS) for each.", "SDS", "safety data sheet"),
        ("The RSP (Rolling Stock Panel) meets weekly.", "RSP", "Rolling Stock Panel"),
        ("RSP stands for Rolling Stock Panel.", "Rolling Stock Panel", "RSP"),
        ("Goods go to Tarn Depot (D-12) by rail.", "D-12", "Tarn Depot"),
        ('Brask Haulage Ltd (the "Carrier") collects.', "Carrier", "Brask Haulage Ltd"),
        ("We hired Brask Haulage Ltd of Leeds.", "Brask Haulage", "Brask Haulage Ltd"),
        ("She sailed on MV Petrel in May.", "Petrel", "MV Petrel"),
        ("Write to Ann Lee, Head of IT, about it.", "Head of IT", "Ann Lee"),
        ("Since May the Head of IT is Ann Lee.", "Head of IT", "Ann Lee"),
        ("Our safety officer is Ann Lee.", "safety officer", "Ann Lee"),
        ("Big Hole = Cold Raike Quarry. Top Shop = Blea Nab.", "Big Hole", "Cold Raike"),
        ("**The Book**: Turnstyle, our till software.", "Book", "Turnstyle"),
        ("*The Drome* is Harbury Aerodrome.", "Drome", "Harbury Aerodrome"),
        ("Reasons:\n\n- TMP: water too cold\n- VIS: cloudy water", "VIS", "cloudy water"),
        ("SFO is the Studio Fire Officer.", "SFO", "Studio Fire Officer"),
        ("OK means complete, LT late, DM damaged and MS missing parts.", "DM", "damaged"),
        ('Staff call P-103 "Big Bertie" and P-204 "the Kettle".', "Kettle", "P-204"),
        ("Ann Lee (ALE), Safety Officer. Dial 748.", "Safety Officer", "Ann Lee"),
        ("## Cold Raike (CRK)\n\nLimestone.", "CRK", "Cold Raike"),
        ('## PH2, Moulby Road ("the Old Tin")\n\nOpened 1981.', "Old Tin", "PH2"),
        ('## K3 Stoke Ferring ("the Hangar")\n\nOpened 1981.', "Hangar", "K3"),
        ('Van V12 is simply "the Brick" to its crew.', "Brick", "Van V12"),
        ("青禾物流有限公司（以下简称“青禾”）成立于二月。", "青禾", "青禾物流有限公司"),
    ],
)
async def test_prose_gives_aliases(site, text, name, alias):
    await site.add({"note.md": f"# Note\n\n{text}"})
    assert alias in (await site.names(f"about {name}"))[name]


@pytest.mark.parametrize(
    ("title", "name", "alias"),
    [
        ("Client card: Tarn Borough Council (TBC)", "TBC", "Tarn Borough Council"),
        ("Account card A330: Brask Care Group", "Brask", "A330"),
    ],
)
async def test_a_title_gives_aliases(site, title, name, alias):
    await site.add({"card.md": f"# {title}\n\nInvoices go out monthly."})
    assert alias in (await site.names(f"about {name}"))[name]


@pytest.mark.parametrize("title", ["Q{} Sales Report", "Q{}: Sales", "Form Q{}: Sales Report"])
async def test_a_name_that_a_series_shares_is_no_alias_of_its_codes(site, title):
    await site.add({f"{n}.md": f"# {title.format(n)}\n\nRevenue rose by {n}%." for n in (2, 3)})
    assert not (await site.names("revenue in Q3")).get("Q3")


async def test_aliases_are_followed_two_links_and_searched(site):
    phones = "# Phones\n\nOrla Venn is on 204."
    await site.add({"glossary.md": GLOSSARY, "staff.md": STAFF, "phones.md": phones})
    assert await site.names("how do i ring the fd") == {"FD": ["Finance Director", "Orla Venn"]}
    assert "phones.md" in await site.ids("how do i ring the fd")
    assert await site.names("delays for k7 and ZQ") == {
        "K7": ["Late driver"],
        "ZQ": ["Frozen points"],
    }


async def test_names_are_found_despite_case_and_typos(site):
    await site.add({"staff.md": STAFF})
    text = "who is the finanse director"
    ((name,),) = await site.index.names([text], Scope())
    assert (name.text, text[name.start : name.end]) == ("Finance Director", "finanse director")
    assert await site.names("who is head of it") == {
        "Head of IT": ["Anna Berg", "AB", "Anna", "Berg"]
    }


async def test_capitals_do_not_fire_on_ordinary_words(site):
    await site.add({"glossary.md": GLOSSARY})
    assert await site.names("is it true that the cat sleeps") == {}
    assert await site.names("IS IT TRUE THAT THE CAT SLEEPS") == {}
    assert list(await site.names("does IT report to the CAT")) == ["IT", "CAT"]


async def test_a_shared_surname_is_nobodys_alias(site):
    await site.add({"staff.md": STAFF})
    assert "Anna Berg" in (await site.names("where is berg"))["Berg"]
    assert await site.names("Where is Erik Berg?") == {}
    await site.add({"visit.md": "# Visit\n\nWe met Erik Berg at the fair."})
    assert await site.names("where is berg") == {}
    assert "Berg" not in (await site.names("Anna Berg"))["Anna Berg"]


async def test_the_value_beside_a_records_id_is_not_its_name(site):
    await site.add({"log.csv": "order,customer,total\nPO-1,Brask,5\nPO-2,Tarn,7\n"})
    assert await site.names("PO-1") == {}


async def test_restricted_documents_give_no_alias_correction_or_rarity(site):
    await site.add({"glossary.md": GLOSSARY})
    await site.add({"staff.md": STAFF, "plan.md": "Nightjar is secret."}, groups=["board"])
    assert await site.names("the FD") == {"FD": ["Finance Director"]}
    assert "Orla Venn" in (await site.names("the FD", groups=("board",)))["FD"]
    found = await site.index.search("nightjar nightjor", Scope(), 5)
    assert (found.corrections, found.rarity) == ({}, {"nightjar": 1, "nightjor": 1})


async def linked(site, text, **scope):
    source, *_ = await site.found(text, **scope)
    (passages,) = await site.index.links([source.id], Scope(**scope))
    return passages


async def test_links_lead_to_titles_first_then_rare_names(site):
    records = {
        "film": ("Glass Harbor", "A drama shot at Kelder Weir and directed by Inès Moravec."),
        "person": ("Ines Moravec (director)", "She was born in Brno."),
        "walk": ("River walk", "The path passes Kelder Weir."),
        "word": ("Drama", "A drama is a kind of story."),
    }
    await site.add({"all.jsonl": records})
    assert [p.document_id for p in await linked(site, "Glass Harbor")] == ["person", "walk"]


async def test_a_link_leads_to_the_passage_about_the_name_within_the_scope(site):
    fleet = (
        "# Fleet\n\nWe repainted two vans, one being V-31.\n\n"
        "| Van | Seats | Base |\n|---|---|---|\n| V-30 | 2 | north |\n| V-31 | 5 | south |\n"
    )
    await site.add({"crash.md": "# Collision\n\nA lorry hit V-31 on the bridge."})
    await site.add({"fleet.md": fleet}, groups=["garage"])
    (row,) = await linked(site, "lorry", groups=("garage",))
    assert ("Seats", "5") in row.cells
    assert await linked(site, "lorry") == ()
    assert await site.index.links([row.id, "nonsense"], Scope()) == [(), ()]


@pytest.mark.parametrize(
    ("header", "row", "name", "alias"),
    [
        ("Tag|Station|River", "GS-2|Tolliver Chute|Vesper", "Tolliver", "GS-2"),
        ("No.|Plant|Output", "61|Ottersike|60", "Ottersike", "Plant 61"),
        ("Asset|What|Make", 'EX12|Long excavator, "the Heron"|Sumida', "Heron", "EX12"),
        ("Tank|Site|Description", "T8|CLG|Toddler pool", "T8", "Toddler pool"),
        ("Name|Post|Dial", "Mehreen Qazi|Head of Technical|412", "MQ", "Mehreen Qazi"),
        ("Truck|Driver|Drum", "M14|Reg Pollitt|6", "M14", None),
        ("Name|Post|Dial", "Helen Reid|Buyer|412", "HR", None),
    ],
)
async def test_a_register_names_what_it_lists(site, header, row, name, alias):
    await site.add({"list.md": f"# List\n\n|{header}|\n|-|-|-|\n|{row}|"})
    found = (await site.names(f"about {name}")).get(name, [])
    assert alias in found if alias else not found


async def test_an_abbreviation_outranks_initials_and_a_plural_finds_its_name(site):
    staff = STAFF.replace("Anna Berg", "Finn Daly")
    models = "# Models\n\n| Model | Sold as | Style |\n|-|-|-|\n| LK-52 | Bittern | Large |"
    await site.add({"glossary.md": GLOSSARY, "staff.md": staff, "models.md": models})
    assert "Finn Daly" not in (await site.names("ask the FD"))["FD"]
    assert await site.names("how many bitterns") == {"Bittern": ["LK-52"]}
