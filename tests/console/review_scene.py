"""Two rounds of review, for the screenshots. The demo only adds files, so this change is given edits."""

import subprocess

TICKET = "SHOP-104"
CATALOGUE = '''\
"""What the shop sells, in cents."""

PRICES = {"tea": 450, "honey": 820, "oatcakes": 295}


class NotSold(KeyError):
    """The shop has no such product."""


def price(product):
    if product not in PRICES:
        raise NotSold(product)
    return PRICES[product]
'''


def shoot_reviews(studio, large_size, small_size):
    def waits_for(kind):
        def reached(now):
            return now[TICKET]["needs"] and now[TICKET]["needs"]["kind"] == kind

        studio.play(reached, [("SHOP-103", "plan"), ("SHOP-105", "merge"), ("SHOP-106", "merge")])

    def edit(path, old, new):
        (folder / path).write_text((folder / path).read_text().replace(old, new))

    def commit(message):
        subprocess.run(["git", "commit", "-qam", message], cwd=folder, env=studio.repo.env, check=True)

    def review(terminal):
        terminal.shows("q quit")
        terminal.press("/", *TICKET, "Enter")
        terminal.shows(f"/ {TICKET}: 1", "m merge")
        terminal.press("d")
        terminal.shows("catalogue.py", "c comment")

    def find(terminal, text):
        terminal.press("/", *text, "Enter")
        terminal.shows(f"/ {text}: 1/1")
        terminal.press("Escape")
        terminal.shows("esc back")

    large = studio.console(large_size)
    large.shows("Epics")
    large.press("Enter")
    large.shows("Wave 2")
    large.press("y")
    large.shows("Started")
    waits_for("plan")
    folder = studio.repo.root / ".worktrees" / TICKET
    (folder / "shop/catalogue.py").write_text(CATALOGUE)
    edit("shop/money.py", "show(cents)", 'show(cents, sign="$")')
    edit("shop/money.py", 'f"${', 'f"{sign}{')
    commit("Say which product is not sold")
    waits_for("merge")

    small = studio.console(small_size)
    review(small)
    find(small, "not in")
    asked = "Name the products that we do sell."
    studio.shoot("small-review", small, "v", "j", "c", *asked, showing=asked)
    small.press("Enter")
    small.shows("1 unsent")
    review(large)
    find(large, "295")
    large.press("c", *"Put the price of oatcakes back.", "Enter")
    studio.shoot("review", large, "]", showing="2 unsent")

    edit("shop/catalogue.py", "295", "275")
    edit("shop/catalogue.py", "NotSold(product)", "NotSold(product, sorted(PRICES))")
    large.press("x", "Enter")
    large.shows("Sent", "2 Waves")
    waits_for("merge")
    large.shows("m merge")
    studio.shoot("review-since", large, "d", showing="since you sent it back")
