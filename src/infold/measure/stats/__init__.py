"""Sums the ledger. Whatever shows a saving takes it from here, so that no two places can disagree.

    report = summarize(store.rows(since), feedback.hints(store, now), prices.chosen(settings.prices))

`cost` is measured: the provider's usage at list prices. `baseline` is an estimate of the cost without infold, and so
is `saved`. Money leaves out requests whose usage or price is unknown, and is None if that is all of them.
"""

from infold.measure.money import Amount
from infold.measure.stats.figures import REST, Misses, Report, Tool, Totals
from infold.measure.stats.periods import period_name, since
from infold.measure.stats.summing import holdout, summarize, summarize_tenants, totals

__all__ = [
    "REST",
    "Amount",
    "Misses",
    "Report",
    "Tool",
    "Totals",
    "holdout",
    "period_name",
    "since",
    "summarize",
    "summarize_tenants",
    "totals",
]
