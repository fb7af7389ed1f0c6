"""Cyclic English words, and phrases that they can end. The phrases are model-written."""

CYCLES = {
    "weekdays": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "months": "January February March April May June July August September October November "
    "December",
}
_OPENINGS = (
    "The meeting has been moved to",
    "She said that the parcel would arrive by",
    "We have been waiting for an answer since",
    "The museum will stay closed until",
    "Nobody had expected the news that came last",
    "They plan to open the new shop next",
    "Prices on the stock market fell sharply this",
    "He is due back in court before",
    "Tickets for the concert go on sale from",
    "It rained for most of",
    "The team has not lost a match since last",
    "I wrote in my diary that it was a cold",
    "The report was published late",
    "Please send us your comments no later than",
    "Our train was cancelled one",
    "The council will vote on the plan this coming",
    "My brother comes to visit every",
    "The road is expected to reopen around",
    "According to the calendar, it is now",
    "Police said that the fire began early",
    "The offer is valid through",
    "Her first lesson is planned for",
    "The photograph was taken the previous",
    "Work on the bridge starts the following",
)


def prompts(cycle: str) -> list[list[str]]:
    """A row for each phrase, and a column for each word."""
    return [[f"{opening} {word}" for word in CYCLES[cycle].split()] for opening in _OPENINGS]
