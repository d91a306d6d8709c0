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
    will with within would you your £ ¥ €"""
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
    supply table tag take tell term time track trigger use value whole work worth year"""
)
"""Verbs and nouns that say how rows relate to their values without choosing among the rows."""

STATES = _set(
    "affect arrive assign book charge fall find hit hold impact keep lose mark own pay use"
)
"""Light words that are a condition when they stand alone: how many orders were lost?"""

STRUCTURE_WORDS = _set(
    """< = > above after average before below between except excluding fewer fewest first greater
    last least less mean median more most never next no non not other previous recent since than
    today tomorrow top total until without yesterday"""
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
    "driven": "drive", "drove": "drive",
}  # fmt: skip

MONEY = """cost price amount spend pay expense fee charge revenue sales value total worth income
    earn bill turnover payment expenditure money expensive costly costliest cheap cheaper
    cheapest priciest gbp usd eur cny rmb $ £ € ¥ pounds dollars euros 金 额 价 费"""
DURATION = """duration long longer longest short shorter shortest time seconds minutes hours days
    weeks nights length slowest fastest quickest lasted"""
PERSON = """who whom whose name person employee staff worker owner assignee agent rep manager
    technician driver salesperson member colleague headcount"""

SYNONYMS = (
    MONEY,
    DURATION,
    PERSON,
    "salary wage pay earn compensation",
    "customer client buyer",
    "supplier vendor seller contractor",
    "where site location office depot branch warehouse store city port terminal station plant",
    "product item sku article goods",
    "department team division",
    "quantity units pieces volume",
    "cause reason why",
    "type category kind class sort",
    "region area territory zone",
    "status state stage",
    "priority severity urgency",
    "rating score rated stars",
    "weight heavy heavier heaviest light lightest weigh kg kilograms tonnes",
    "distance far farthest furthest km kilometres kilometers miles mileage long longest shortest",
    "age old older oldest young younger youngest",
    "late delay overdue",
    "closed shut",
    "ticket case request",
    "job task work",
    "vehicle car van truck lorry",
    "ship vessel boat ferry tanker",
)
"""Words that may stand for one another in a column's name or a table's title."""

SAME_VALUES = (
    "open outstanding unresolved pending unfinished",
    "closed completed finished resolved done",
    "late overdue delayed",
    "cancelled canceled voided",
)
"""States that tables and people word differently."""

EMPHASIS = _set("bad poor adverse")
"""Before a value, these only colour it: bad weather."""

NAMING = _set("name id code no number type category group title description level")
"""A column called `X name` holds Xs, where `X site` holds sites."""

NOT_ADDITIVE = _set("price rate rating score age salary temperature percent pct margin grade speed")
CURRENCIES = {"gbp": "£", "usd": "$", "eur": "€", "cny": "¥", "rmb": "¥"}
SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
TRUE, FALSE = _set("yes y true 1 是"), _set("no n false 0 否")

NUMBER_WORDS = {
    word: number
    for number, word in enumerate(
        re.findall(r"\w+", "zero one two three four five six seven eight nine ten eleven twelve")
    )
} | {"fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60}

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
