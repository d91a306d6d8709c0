"""The general vocabulary of questions about tables. Nothing here belongs to one organisation."""

import re


def _set(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\S+", text))


FUNCTION_WORDS = _set(
    """# $ % a about according across against
    all also altogether am among an and any are as at back be
    because
    been being both but by can combined could currently did do does down due during each either
    ever every far for from had has have having he her here his how i if in into is it its just
    many me much my now of off on one ones only onto or our ours out over overall per please s she
    so some still such that the their them then there these they this those through throughout to
    together under up us via was we were what whats when where which while who whole whom whose
    will with within would you your £ ¥ €
    actually anything already alone apparently approximately basically d exactly m re really
    roughly actual anyone something typically usually ve away ll pls plz
    someone somebody anybody thats dr mr mrs"""
)

LIGHT_WORDS = _set(
    """aboard account accumulate achieve add affect appear arise arrive assign attribute base
    begin belong blame book bring buy calculate carry cause charge class classify clock collect
    come compute consume contain cost count cover create data dataset deal diary do earn
    employ journal ledger
    encounter enter entire entry exist experience export face fall figure file find generate get
    give go handle happen hit hold impact include incur individual involve issue item keep know
    label level line list live locate log look lose make manage mark measure need note number
    occasion occur offer operate own pay period place process produce purchase put rack raise rank
    reach receive record register relate report require responsibility responsible result row run
    say see sell send sheet show single spend spreadsheet stand start stem store submit suffer
    supply table tag take tell term time track trigger use value whole work worth year
    amongst chalk complete contribute fetch fix new notch perform read regard
    end separate serve sit size specific thank undertake visit"""
)
"""Verbs and nouns that say how rows relate to their values without choosing among the rows."""

STATES = _set(
    """affect arrive assign book charge complete fall find fix hit hold impact keep lose
    mark new own pay use"""
)
"""Light words that are a condition when they stand alone: how many orders were lost?"""

ROWS = _set(
    """activity batch booking call case consignment deal delivery docket episode event flight
    incident instance job journey load lot occurrence record run session shipment slip thing ticket
    transaction trip turn unit"""
)
"""Nouns that may stand for the rows of any table."""

FILES = _set(
    """book csv data diary export extract file journal ledger list log logbook logs records register
    sheet spreadsheet table tracker"""
)

EXCEPTIONS = """abandon abort appeal approve block breach break cancel chase claim complain credit
    damage decline defect delay deny destroy discard discount dispute drop duplicate error escalate
    exchange expedite expire fail flag forget ignore injure late leak lose miss outsource owe
    postpone query rebook recall redo refund refuse reject remake renew reopen repeat replace
    reprint reschedule resolve return rework rush scrap skip spill spoil steal subcontract suspend
    upgrade uphold void waive waste withdraw write"""
"""What befalls some rows only. Such a word is a condition unless the whole table is about it."""

KINDRED = (
    """break breakdown closed closure delay down downtime fail fault halt hold holdup idle
    interruption lose off offline outage problem shut shutdown stand standstill stop stoppage
    trip""",
    "back bounce discard refuse reject remake reprint return rework rma scrap spoil spoilage waste"
    " writeoff",
)
"""Words for much the same mishap: in a table of one, the others need not be conditions."""

PARTICIPLES = _set(
    "bound built burnt cut driven flown hung laid left let set shot shut spun thrown worn"
)

KINDS = _set(
    """category cause class code defect disposition duty fault issue kind outcome problem purpose
    reason resolution result severity sort state status topic trade type"""
)
"""A column with such a name says what sort of thing each row is."""

STRUCTURE_WORDS = _set(
    """< = > above after average before below between except excluding fewer fewest first greater
    last least less mean median more most never next no non not other previous recent since than
    annual today tomorrow top total until without yesterday"""
)
"""These change a question's meaning, so no answer is given while one is left unexplained."""

CUE_WORDS = _set(
    """avg best biggest bottom busiest cheapest common daily date day days difference different
    distinct earliest fraction frequent frequently highest largest latest leading longest lowest
    main max maximum mention mentioned mentioning mentions min minimum missing month monthly
    months often peak percent percentage popular proportion quarter quarterly second share
    shortest smallest sum third times typical unique weekday worst yearly"""
)
"""These say what to compute, so they are never taken for part of a value."""

IRREGULAR = {
    "paid": "pay", "spent": "spend", "sold": "sell", "bought": "buy", "took": "take",
    "taken": "take", "made": "make", "got": "get", "gave": "give", "given": "give", "went": "go",
    "gone": "go", "came": "come", "saw": "see", "seen": "see", "ran": "run", "held": "hold",
    "kept": "keep", "lost": "lose", "sent": "send", "brought": "bring", "done": "do",
    "dealt": "deal", "fell": "fall", "found": "find", "shown": "show", "people": "person",
    "children": "child", "labor": "labour", "qty": "quantity", "dept": "department",
    "amt": "amount", "hrs": "hour", "mins": "minute", "delivery": "deliver", "won": "win",
    "deliveries": "deliver", "failure": "fail", "failures": "fail",
    "driven": "drive", "drove": "drive", "broke": "break", "broken": "break", "stole": "steal",
    "stolen": "steal", "stood": "stand", "wrote": "write", "written": "write", "spoilt": "spoil",
    "ack": "acknowledge", "resolution": "resolve", "temp": "temperature", "vol": "volume",
    "acreage": "acre", "consumption": "consume", "usage": "use",
    "wt": "weight", "dist": "distance", "pax": "passenger", "began": "begin", "begun": "begin",
    "said": "say", "threw": "throw", "thrown": "throw", "val": "value", "chg": "charge",
    "rev": "revenue", "dt": "date", "nbr": "number", "cust": "customer", "pmt": "payment",
    "mfr": "manufacturer", "ctr": "centre", "center": "centre", "cd": "code", "rsn": "reason",
    "len": "length", "pct": "percent", "nts": "night", "dly": "delay", "tix": "ticket",
    "acct": "account", "txn": "transaction", "dur": "duration", "hr": "hour",
    "loc": "location", "dest": "destination", "emp": "employee", "mgr": "manager",
    "secs": "second", "prc": "price", "built": "build", "ltrs": "litre",
    "cs": "case", "csat": "satisfaction", "oz": "ounce", "bldg": "building",
    "grp": "group", "ord": "order", "lineitem": "item", "attendance": "attend",
    "incl": "include", "sickness": "sick", "absent": "absence",
}  # fmt: skip

MONEY = """cost price amount spend pay expense fee charge revenue sales value total worth income
    earn bill turnover payment expenditure money expensive costly costliest cheap cheaper
    cheapest priciest dearest invoice gbp usd eur cny rmb aud cad chf nzd zar inr $ £ € ¥ pounds
    dollars euros francs 金 额 价 费"""
DURATION = """duration long longer longest short shorter shortest time seconds minutes hours days
    weeks nights length slowest fastest quickest lasted downtime"""
PERSON = """who whom whose name person employee staff worker owner assignee agent rep manager
    technician driver salesperson member colleague headcount operator"""
DOERS = _set(
    """agent assignee chef clerk colleague doctor employee lead nurse owner rep salesperson staff
    tech vet volunteer who"""
)
"""People, besides those whose noun ends as `fitter`, `inspector` or `dentist` does."""
NOT_DOERS = _set(
    """boiler buyer carrier center chapter color container contractor cover customer donor floor
    freezer hopper manufacturer merchant number order plant printer provider quarter register
    restaurant retailer sector sensor server supplier tanker tier trailer vendor voucher weather"""
)
PARTIES = _set("account buyer carrier client company customer donor supplier vendor")

PLACE = """where site location office depot branch warehouse store city port terminal station plant
    venue destination building"""
VEHICLE = "vehicle car van truck lorry bus coach fleet"
MACHINE = "machine asset equipment fleet"
NUMBERED = f"{PLACE} {VEHICLE} {MACHINE} bay bus crew engine gate lift line press room route team"
"""Things that are often known by a number, which is then no quantity."""

SYNONYMS = (
    MONEY,
    DURATION,
    PERSON,
    "salary wage pay earn compensation",
    "customer client buyer retailer party contact",
    "supplier vendor seller contractor party",
    "output produce production yield",
    PLACE,
    VEHICLE,
    MACHINE,
    "person passenger guest visitor attendee headcount covers",
    "labour man",
    "engine loco locomotive",
    "volume litre m3 cuft gallon",
    "product item sku article goods model style",
    "department team division",
    "quantity units pieces items packs volume",
    "cause reason why",
    "type category kind class sort",
    "region area territory zone",
    "status state stage",
    "priority severity urgency",
    "weight heavy heavier heaviest light lightest weigh kg tonne tonnage",
    "distance far farthest furthest km metre mile mileage long longest shortest",
    "age old older oldest young younger youngest",
    "late delay overdue",
    "closed shut",
    "ticket case request",
    "job task work repair maintenance",
    "delivery receipt goods",
    "deal opportunity",
    "ask request",
    "size headcount",
    "shift timesheet",
    "discard throw bin waste scrap",
    "attend turnout person admit admission",
    "energy electricity power generate generation output kwh mwh",
    "rating score rated stars satisfaction feedback",
    "temperature degrees cold colder coldest hot hotter hottest warm warmer warmest",
    "ship vessel boat ferry tanker",
)
"""Words that may stand for one another in a column's name or a table's title."""

SAME_VALUES = (
    "open outstanding unresolved pending unfinished",
    "outstanding unpaid owe owing arrears",
    "closed completed finished resolved done",
    "late overdue delayed",
    "cancelled canceled voided",
)
"""States that tables and people word differently."""

OPPOSITES = (("fail", "pass"), ("late", "on time"), ("reject", "accept"), ("lose", "win"))
"""A yes/no column named with one answers for the other too."""

BEGINNINGS = """acquired birth born bought built commissioned delivered established founded hired
    installed joined launched made new opened purchased service since start year"""
"""A date in a column of such a name is a thing's age."""
SIZES = """acre area bed capacity floor ha hectare kw m2 m3 mw output seat size sqft volume"""

USES = _set("consumption intake level output production reading spending use usage volume")
"""After a measure's name, these only say that it was measured: coal consumption."""

NAME_PARTS = _set("count counts first leading main next peak top")
"""Cue words that are none within the name of a table or column: a word count, main breaks."""

EMPHASIS = _set("bad poor adverse")
"""Before a value, these only colour it: bad weather."""

NAMING = _set("name id code no number type category group title description level")
"""A column called `X name` holds Xs, where `X site` holds sites."""

NOT_ADDITIVE = _set("price rate rating score age salary temperature percent pct margin grade speed")
CURRENCIES = {"gbp": "£", "usd": "$", "eur": "€", "cny": "¥", "rmb": "¥", "inr": "₹"}
TRUE, FALSE = _set("yes y true 1 是"), _set("no n false 0 否")

CHINESE = {
    "多少": "how many", "几": "how many", "数量": "quantity", "总共": "altogether",
    "一共": "altogether", "共": "altogether", "总": "total", "合计": "total", "总计": "total",
    "总和": "total", "平均": "average", "中位数": "median", "最多": "most", "最少": "fewest",
    "最高": "highest", "最低": "lowest", "最大": "largest", "最小": "smallest", "最长": "longest",
    "最短": "shortest", "最早": "earliest", "最晚": "latest", "哪": "which", "谁": "who",
    "不同": "different", "超过": "above", "大于": "above", "高于": "above", "低于": "below",
    "小于": "below", "少于": "below", "至少": "at least", "不超过": "at most", "不是": "not",
    "不": "not", "没有": "not", "未": "not", "除了": "except", "比例": "share",
    "百分比": "share", "占比": "share", "每": "per", "各": "per", "和": "and", "或": "or",
    "是": "is", "为": "is", "有": "has", "在": "in", "中": "in", "里": "in", "什么": "what",
    "以上": "or more", "及以上": "or more", "以下": "or less", "及以下": "or less",
    "以内": "or less", "不低于": "at least", "不少于": "at least", "不高于": "at most",
    **dict.fromkeys("的了个笔条张次件位家些元被吗呢钱", "the"),
    **dict.fromkeys(("统计", "计算", "查询", "一下", "目前", "其中"), "the"),
    **dict.fromkeys(("请问", "所有", "全部", "我们", "记录", "表", "份", "数"), "the"),
}  # fmt: skip
"""Chinese cue words, as the English ones that the patterns are written in."""
