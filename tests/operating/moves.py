"""What the tests of moves between servers share."""

from memcli import Home, Memory
from tests.home.deployment import ANN

NEW, ADDRESS = f"new-{ANN}", "ann@example.com"
TOWN, TEA, KAYAK = "Lives in Exampleton", "Prefers tea", "Has a kayak"


def quiet(home, **options):
    return Home(home, on_warning=lambda _: None, **options)


def anns(home, agent=None):
    return Memory.locate(ADDRESS, agent, home, on_warning=lambda _: None)


def summary(memory):
    return memory.snapshot()["user"]["topOfMind"]["summary"]
