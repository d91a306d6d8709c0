"""Invented text on which conversion finds the channels of an encoder that are always large."""

PAIRS = (
    (
        "Who approves travel above 2,500 euros?",
        "Travel policy > Approvals. Trips that cost more than EUR 2,500 need the written approval "
        "of Marta Lindqvist, Head of Finance (ext. 4417). Claims are due within 30 days; late "
        "claims are not paid. This version replaces the policy of 3 March 2021.",
    ),
    (
        "When was the director of The Salt Orchard born?",
        "The Salt Orchard is a 1974 drama film directed by Tomas Arvelo. Arvelo (12 May 1931 - 8 "
        'January 2009) was a Chilean film director and poet, best known for "Nine Winters". He '
        "was born in Valdivia and studied law before moving to Paris.",
    ),
    (
        "how many pallets fit in bay 7",
        "Warehouse capacity | Site: North | Bay: 6 | Pallets: 1,240 | Used: 87% | Truck: FX-207. "
        "The east dock closes at 17:30 on Fridays, and it does not take chilled goods.",
    ),
    (
        "The pump failed because a seal had worn out, and the line stood still for four hours. "
        "Nobody was hurt. Engineers replaced the seal, and they now inspect it every week.",
        "The line did not stop.",
    ),
    ("Which river flows through Eldham?", "Eldham is a market town on the River Wend."),
    ("青禾仓库的叉车是什么型号？", "青禾仓库位于成都，建于2019年。仓库的叉车型号为FX-207。"),
)
