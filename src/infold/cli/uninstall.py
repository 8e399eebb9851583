"""`infold uninstall`."""

from infold.cli.install import Agents, confirm
from infold.cli.options import Yes
from infold.errors import InfoldError


def command(agents: Agents = None, yes: Yes = False) -> None:
    """Take back what `infold install` changed. Your later edits stay, and so does the store."""
    from infold import atomic
    from infold.agents.install import installing, journal, wording
    from infold.agents.install.recipes import RECIPES

    for name in agents or ():
        if name not in RECIPES:
            raise InfoldError(f"expected one of {', '.join(RECIPES)}, not {name!r}")
    installed = journal.load()
    leaving = [name for name in installed.agents if not agents or name in agents]
    atomic.drop_draft(journal.location())
    if not journal.location().exists() or (installed.agents and not leaving):
        print(f"There is nothing to take back: no such install is listed in {journal.location()}.")
        return
    confirm([*wording.of_undoing(leaving, installed), *wording.about_resuming(leaving, installed)], yes)
    installing.uninstall(leaving, installed)
    print("Uninstalled. Restart any agent that is running.")
