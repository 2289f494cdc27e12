"""The four figures that sum up some spend."""

from ullage.ui.page import Columns
from ullage.ui.theme.tokens import M
from ullage.ui.widgets import Card, ElidedLabel, Label
from ullage.ui.wording import count, short_number
from ullage.usage.bill import differences
from ullage.usage.charges import Charge
from ullage.usage.labels import cost_label, dollars_label
from ullage.usage.spend import Spend


class Tiles(Columns):
    def __init__(self) -> None:
        self._tiles = [
            _Tile(n) for n in ("Cost", "Tokens", "Cache hit rate", "Against folding off")
        ]
        super().__init__(*self._tiles, least_px=120, most=4, spacing=M)

    def present(self, spend: Spend) -> None:
        cost, tokens, cache, _ = self._tiles
        about, rate = "~" * bool(spend.estimated), spend.cache_hit_rate
        requests = count(spend.requests, "request")
        aside = {"of unknown cost": spend.unpriced, "in your plan": spend.in_plan}
        if any(0 < number < spend.requests for number in aside.values()):
            notes = (f"+ {count(n, 'request')} {words}" for words, n in aside.items() if n)
            priced = (
                "unknown"
                if spend.known_cost is None
                else cost_label(spend._replace(unpriced=0, in_plan=0))
            )
            cost.present(priced, ", ".join(notes))
        elif spend.in_plan:  # The usual words are too long for a narrow tile.
            cost.present("In plan", requests)
        else:
            cost.present(cost_label(spend), f"{requests}{' with no price' * bool(spend.unpriced)}")
        split = f"{short_number(spend.input)} in, {short_number(spend.output)} out"
        tokens.present(f"{about}{short_number(spend.total)}", split)
        cached = f"{short_number(spend.cached_input)} from cache"
        cache.present("–" if rate is None else f"{rate:.0%}", cached)

    def present_saving(self, saved: Charge) -> None:
        """Show the last figure, which takes longer to work out than the others."""
        tile, parts, size = self._tiles[-1], differences(saved), saved.dollars or saved.tokens
        sign, way = ("\N{MINUS SIGN}", "less") if size > 0 else ("+", "more")
        if saved.dollars:
            note = ", and ".join([f"{way}, by an estimate", *parts[1:]])
            tile.present(sign + dollars_label(abs(size)), note)
        elif parts:
            tile.present(
                sign + short_number(abs(size)), f"tokens at list price {way}, by an estimate"
            )
        else:
            tile.present("Same", "folding made no difference")


class _Tile(Card):
    def __init__(self, name: str) -> None:
        self._name = name
        self._figure, self._note = ElidedLabel("…", "title"), Label(kind="caption", wrap=True)
        super().__init__(Label(name, "muted"), self._figure, self._note, None, margin=M)
        self.body.setSpacing(2)

    def present(self, figure: str, note: str) -> None:
        self._figure.setText(figure)
        self._note.setText(note)
        self.setAccessibleName(f"{self._name}: {figure}, {note}")
