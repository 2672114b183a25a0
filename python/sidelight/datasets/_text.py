"""Simulated support tickets."""

from __future__ import annotations

import numpy as np
import pandas as pd

PROBLEMS = {
    "billing": [
        "I was charged twice for the {thing}",
        "the invoice for my {thing} shows the wrong amount",
        "you took more from my card than the {thing} costs",
        "I need a receipt for the {thing}",
        "my discount code was not applied to the {thing}",
        "there is a fee on my statement that I do not recognise",
        "the tax on the {thing} looks too high",
        "my payment was declined, though I have the funds",
        "please change the bank account that I pay from",
        "the price went up after I had checked out",
    ],
    "delivery": [
        "my {thing} has not arrived yet",
        "the courier left the {thing} in the rain",
        "tracking says that the {thing} is still at the depot",
        "the {thing} was sent to my old address",
        "nobody rang the bell, and the parcel went back",
        "can you ship the {thing} by Friday",
        "the driver never turned up",
        "a neighbour got my package",
        "the {thing} is stuck in customs",
        "I would like to pick up the {thing} from a locker",
    ],
    "login": [
        "I cannot sign in to see my {thing}",
        "the link to reset my password has expired",
        "my account is locked",
        "the verification code never reaches my phone",
        "the app logs me out every few minutes",
        "I have forgotten my user name",
        "it says that my credentials are wrong",
        "I lost the device with my authenticator",
        "the site does not know my email address",
        "someone else seems to have got into my profile",
    ],
    "damaged product": [
        "the {thing} broke after two days",
        "there is a crack in the {thing}",
        "my new {thing} does not switch on",
        "the {thing} makes a rattling noise",
        "a part of the {thing} has come off",
        "the {thing} smells of burning",
        "the {thing} is scratched all over",
        "my {thing} gets far too hot",
        "the buttons on the {thing} have stopped working",
        "the {thing} is faulty",
    ],
}
THINGS = ["kettle", "lamp", "printer", "blender", "speaker", "heater", "camera", "toaster"]
OPENINGS = [
    "Hello,",
    "Hi there,",
    "Good morning,",
    "Sorry to write again, but",
    "Unfortunately",
    "Dear team,",
]
ENDINGS = [
    "Please help.",
    "Thanks in advance.",
    "What should I do?",
    "This is urgent.",
    "Can you look into it?",
]


def make_tickets(rows: int = 400, *, random_state: int = 0) -> pd.DataFrame:
    """Simulate a shop's support tickets, from 40 templates. Real tickets vary far more.

    Parameters
    ----------
    rows : int, default=400
        The number of tickets.
    random_state : int, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        The ``message``, and the label ``topic``: "billing", "delivery", "login" or "damaged product".
    """
    rng = np.random.default_rng(random_state)
    topics = rng.choice(list(PROBLEMS), rows)
    messages = []
    for topic in topics:
        problem = rng.choice(PROBLEMS[topic]).format(thing=rng.choice(THINGS))
        messages.append(f"{rng.choice(OPENINGS)} {problem}. {rng.choice(ENDINGS)}")
    return pd.DataFrame({"message": messages, "topic": topics})
